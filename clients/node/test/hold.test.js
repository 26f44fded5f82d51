import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { HoldLostError, HoldRefusedError } from "expset";
import { HOUR, LIBRARIES, connect, fileScope, gives, newKey } from "./clients.js";
import { startServer, until } from "./servers.js";

const server = await startServer(fileScope);
const ttl = { ms: 3000 };

describe("hold", { concurrency: true }, () => {
  for (const library of LIBRARIES) {
    const holdTest = (name, body) =>
      test(`${name}: ${library}`, async (t) =>
        body(await connect(t, library, server, { keyPrefix: "app:" }), newKey()));

    holdTest("outlives its ttl and is released", async (sets, key) => {
      const block = async ({ holder }) => {
        const first = await sets.pExpireTime(key, "a");
        await until(async () => (await sets.pExpireTime(key, "a")) - first > ttl.ms);
        await gives(sets.holders(key, "a"), [holder]);
        return sets.get(key, "a");
      };
      await gives(sets.hold(key, "a", { ttl, value: "busy" }, block), "busy");
      await gives(sets.card(key), 0);
    });

    holdTest("shares a member, unless it is a lease", async (sets, key) => {
      const hold = (member, options, block) =>
        sets.hold(key, member, { ttl: { days: 100 }, ...options }, block);
      await hold("a", { nx: true, holder: "first" }, async () => {
        assert.equal((await hold("a", {}, () => sets.holders(key, "a"))).length, 2);
        await assert.rejects(hold("a", { nx: true }, assert.fail), HoldRefusedError);
        await assert.rejects(hold("b", { maxCard: 1 }, assert.fail), HoldRefusedError);
        await gives(sets.holders(key, "a"), ["first"]);
      });
    });

    holdTest("releases when its block fails", async (sets, key) => {
      const fail = () => Promise.reject(new Error("mine"));
      await assert.rejects(sets.hold(key, "a", { ttl: HOUR }, fail), /mine/);
      await gives(sets.card(key), 0);
    });

    holdTest("loses a lease that another took, and leaves it alone", async (sets, key) => {
      const lease = sets.hold(key, "job", { ttl, nx: true }, async ({ signal }) => {
        await sets.rem(key, "job");
        await sets.add(key, "job", HOUR, { nx: true, holder: "other" });
        await sleep(3_600_000, null, { signal });
      });
      await assert.rejects(lease, HoldLostError);
      await gives(sets.holders(key, "job"), ["other"]);
    });

    holdTest("reports a loss since the last renewal", async (sets, key) => {
      const hold = sets.hold(key, "a", { ttl: HOUR }, () => sets.rem(key, "a"));
      await assert.rejects(hold, HoldLostError);
    });

    test(`is lost while its renewal hangs: ${library}`, async (t) => {
      const frozen = await startServer(t);
      const sets = await connect(t, library, frozen);
      const hold = sets.hold("k", "a", { ttl }, async ({ signal }) => {
        frozen.child.kill("SIGSTOP");
        await once(signal, "abort");
      });
      await assert.rejects(hold, HoldLostError);
    });
  }
});
