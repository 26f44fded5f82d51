// Thousands of holds and watches, for the gateway's cases and the benchmark.
import { FOREVER } from "expset";

const AT_A_TIME = 32;
const PIPELINE_LENGTH = 1000;

async function forEach(count, action) {
  let next = 0;
  async function work() {
    while (next < count) await action(next++);
  }
  await Promise.all(Array.from({ length: AT_A_TIME }, work));
}

export const BULK = {
  async holds(sets, { prefix, rooms, count }, ttl) {
    const holds = [];
    const forever = new Promise(() => {});
    const enter = (index) =>
      new Promise((started, failed) => {
        const block = (hold) => (holds.push(hold), started(), forever);
        sets.hold(`${prefix}${index % rooms}`, `u${index}`, { ttl }, block).catch(failed);
      });
    await forEach(count, enter);
    // Unless something keeps `forever`, the blocks are collected, as no real one would be.
    return { forever, tally: () => ({ lost: holds.filter(({ held }) => !held).length }) };
  },

  waiters(sets, { prefix, rooms, count }, ttl) {
    const tally = { granted: 0, failed: 0 };
    for (let index = 0; index < count; index++) {
      sets
        .lock(`${prefix}${index % rooms}`, "job", { ttl, wait: FOREVER }, () => tally.granted++)
        .catch(() => tally.failed++);
    }
    return { tally: () => tally };
  },

  async watches(sets, { prefix, rooms }) {
    const watches = [];
    const delays = [];
    let events = 0;
    async function count(watch) {
      for await (const { value } of watch) {
        events++;
        const micros = (performance.timeOrigin + performance.now()) * 1000;
        if (value?.startsWith("@")) delays.push(Math.round(micros - value.slice(1)));
      }
    }
    await forEach(rooms, async (index) => {
      const watch = await sets.watch(`${prefix}${index}`);
      watches.push(watch);
      // The error stays in `trouble`.
      count(watch).catch(() => {});
    });
    const tally = () => ({
      events,
      members: watches.reduce((sum, { members }) => sum + members.length, 0),
      troubled: watches.filter(({ trouble }) => trouble).length,
    });
    return { tally, delays };
  },

  async renew(pipeline, { prefix, rooms, count, ttl, holder }) {
    const options = [String(ttl / 1000), "XX", "HOLDER", holder];
    let renewed = 0;
    for (let start = 0; start < count; start += PIPELINE_LENGTH) {
      const commands = [];
      for (let index = start; index < Math.min(count, start + PIPELINE_LENGTH); index++) {
        commands.push(["EXPSET.ADD", `${prefix}${index % rooms}`, `u${index}`, ...options]);
      }
      renewed += (await pipeline(commands)).filter((reply) => reply === 1).length;
    }
    return renewed;
  },
};
