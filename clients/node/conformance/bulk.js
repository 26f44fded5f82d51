// Thousands of holds and watches, for the gateway's cases and the benchmark.
const AT_A_TIME = 4;
const PIPELINE_LENGTH = 1000;

async function forEach(count, action) {
  let next = 0;
  async function work() {
    while (next < count) await action(next++);
  }
  await Promise.all(Array.from({ length: AT_A_TIME }, work));
}

/** `holds` and `watches` return the function that tallies them. */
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
    // Unless something keeps `forever`, the blocks are collected, and would not count as memory.
    return Object.assign(() => ({ lost: holds.filter(({ held }) => !held).length }), { forever });
  },

  async watches(sets, { prefix, rooms }) {
    const watches = [];
    let events = 0;
    async function count(watch) {
      for await (const _ of watch) events++;
    }
    await forEach(rooms, async (index) => {
      const watch = await sets.watch(`${prefix}${index}`);
      watches.push(watch);
      // The error stays in `trouble`.
      count(watch).catch(() => {});
    });
    return () => ({
      events,
      members: watches.reduce((sum, { members }) => sum + members.length, 0),
      troubled: watches.filter(({ trouble }) => trouble).length,
    });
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
