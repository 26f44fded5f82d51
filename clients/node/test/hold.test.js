// What is particular to this package. clients/conformance has the cases that all packages share.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { FOREVER, HoldLostError, HoldRefusedError } from "expset";
import { HOUR, LIBRARIES, connect, fileScope, gives, isOldest, newKey } from "./clients.js";
import { launch, until } from "./servers.js";

const server = await launch(fileScope, "single");
const ttl = HOUR;

const PROGRAMS = {
  "node-redis": `import { createExpset } from "expset/redis"; import { createClient } from "redis";
    const client = await createClient({ url: "redis://127.0.0.1:${server.port}" }).connect();
    const close = () => client.close();`,
  ioredis: `import { createExpset } from "expset/ioredis"; import Redis from "ioredis";
    const client = new Redis(${server.port}, "127.0.0.1");
    const close = () => client.quit();`,
};

async function runProgram(library, body) {
  const program = `${PROGRAMS[library]}
    const [sets, key, ttl] = [createExpset(client), "${newKey()}", { hours: 1 }];
    ${body}
    await close();`;
  // Sooner than idle connections close.
  const options = { cwd: import.meta.dirname, timeout: 50_000 };
  return promisify(execFile)(process.execPath, ["--input-type=module", "-e", program], options);
}

describe("the helpers", { concurrency: 4 }, () => {
  for (const library of LIBRARIES) {
    const holdTest = (name, body) =>
      test(`${name}: ${library}`, async (t) =>
        body(await connect(t, library, server, { keyPrefix: "app:" }), newKey(), t));

    test(`a hold ends with a suspension, says so, and lets the program end: ${library}`, async () => {
      const { stdout, stderr } = await runProgram(
        library,
        `const watch = await sets.watch(key);
        await sets.lock(key, "job", { ttl }, async (lease) => {
          for await (const _ of watch) break;
          // All that a process sees of a suspension is that the wall clock has jumped.
          const real = Date.now;
          for (const hours of [-2, -1.5, 0]) {
            Date.now = () => real() + hours * 3_600_000;
            console.log(lease.held);
          }
        }).catch((error) => console.log(error.name));`,
      );
      assert.equal(stdout, "true\ntrue\nfalse\nHoldLostError\n");
      assert.match(stderr, /ExpsetWarning: the hold on 'job' in 'key:.*' was lost/);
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

    holdTest("loses a lease that another took, and leaves it alone", async (sets, key) => {
      const lease = sets.hold(key, "job", { ttl: { seconds: 3 }, nx: true }, async ({ signal }) => {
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

    holdTest("bad options are errors, and change nothing", async (sets, key) => {
      const limits = { limit: 1, window: HOUR };
      for (const [call, message] of [
        [() => sets.hold(key, "a", { ttl, nx: true, rejoin: true }, assert.fail), /cannot rejoin/],
        [() => sets.hold(key, "a", { ttl, linger: 3 }, assert.fail), /needs its unit/],
        [() => sets.hold(key, "a", { ttl, wait: HOUR }, assert.fail), /unknown option 'wait'/],
        [() => sets.hold(key, "a", { ttl }), /function/],
        [() => sets.lock(key, "a", { ttl: FOREVER }, assert.fail), /ttl that ends/],
        [() => sets.lock(key, "a", { ttl, wait: { ms: -1 } }, assert.fail), /zero or more/],
        [() => sets.lock(key, "__expset__", { ttl }, assert.fail), /reserved/],
        [() => sets.lock(key, "a", { ttl, signal: AbortSignal.abort() }, assert.fail), /aborted/],
        [() => sets.semaphore(key, undefined, { ttl }, assert.fail), /slots/],
        [
          () => sets.lock(key, "a", { ttl, atLeast: HOUR, atMost: { ms: 5 } }, assert.fail),
          /atMost/,
        ],
        [() => sets.lock(key, "a", { ttl, timeout: { ms: 0 } }, assert.fail), /timeout/],
        [() => sets.reserve({ key, limits }, { whenDown: "deny" }), /whenDown/],
        [() => sets.watch(key, { feed: "feed" }), /unknown option 'feed'/],
        [() => sets.reserve([]), /at least one/],
        [() => sets.reserve({ key, limits, wieght: 1 }), /unknown option 'wieght'/],
        [() => sets.reserve({ key, limits, name: "a\r\nb" }), /ASCII/],
      ]) {
        await assert.rejects(call, message);
      }
      await gives(sets.info(key), null);
    });

    holdTest("the signal is a real one, and survives a spread", async (sets, key) => {
      const control = new AbortController();
      const lock = sets.lock(key, "a", { ttl, signal: control.signal }, async (lease) => {
        const { signal, token } = { ...lease };
        assert.ok(signal instanceof AbortSignal && token > 0);
        const either = AbortSignal.any([signal]);
        control.abort();
        assert.ok(lease.held);
        await sleep(3_600_000, null, { signal: either });
      });
      await assert.rejects(lock, { name: "AbortError" });
      await gives(sets.card(key), 0);
    });

    holdTest("a lost lease cannot change its successor's value", async (sets, key) => {
      const lock = sets.lock(key, "leader", { ttl }, async ({ setValue }) => {
        await sets.rem(key, "leader");
        await sets.acquire(key, "leader", HOUR, "next", { value: "theirs" });
        await assert.rejects(setValue("mine"), HoldLostError);
      });
      await assert.rejects(lock, HoldLostError);
      await gives(sets.get(key, "leader"), "theirs");
    });

    holdTest("a reservation names its limits, and can be refunded", async (sets, key) => {
      const limits = [
        { limit: 2, window: { minutes: 1 } },
        { limit: 9, window: HOUR },
      ];
      const call = await sets.reserve([
        { key, limits, name: "calls" },
        { key: `${key}:tokens`, limits: limits[1], weight: 4 },
      ]);
      assert.deepEqual(call.headers, {
        "RateLimit-Policy": '"calls-1";q=2;w=60, "calls-2";q=9;w=3600, "budget2";q=9;w=3600',
        RateLimit: '"calls-1";r=1;t=60, "calls-2";r=8;t=3600, "budget2";r=5;t=3600',
      });
      await assert.rejects(call.settle("other", 1), /no budget/);
      await assert.rejects(call.settle({ [key]: 2, [`${key}:tokens`]: NaN }), /whole number/);
      await gives(sets.sum(key), 1n);
      const settlements = [call.settle(key, 3), call.settle(new Map([[Buffer.from(key), 2]]))];
      await gives(Promise.all(settlements), [true, true]);
      await gives(sets.sum(key), 2n);
      await gives(call.refund(), true);
      await gives(call.settle(key, 1), false);
      await gives(Promise.all([sets.sum(key), sets.sum(`${key}:tokens`)]), [0n, 0n]);
    });

    const mustAskForDatabase = isOldest && library === "node-redis";

    holdTest("helpers use the database that was selected", async (sets, key) => {
      const close = () => sets.close();
      await sets.client.select(3);
      await sets.hold(key, "a", { ttl }, async ({ setValue }) => {
        await sets.client.select(4);
        await setValue("v");
        await sets.hold(key, "b", { ttl }, () => gives(sets.members(key), ["b"]));
        await sets.client.select(3);
        await gives(sets.entries(key), [{ member: "a", value: "v" }]);
      });
      const closing = sets.hold(key, "c", { ttl }, () => sets.client.select(5).then(close));
      await assert.rejects(closing, HoldLostError);
      await sets.client.select(3);
      await gives(sets.members(key), []);
    });

    holdTest("and do so while the client reconnects", async (sets, key) => {
      await sets.client.select(3);
      const connecting = library === "ioredis" ? "connect" : "reconnecting";
      const locked = new Promise((resolve) => {
        const block = () => until(() => sets.card(key).catch(() => 0));
        sets.client.once(connecting, () => resolve(sets.lock(key, "job", { ttl }, block)));
      });
      const id = await (sets.client.clientId?.() ?? sets.client.client("ID"));
      await server.run("CLIENT", "KILL", "ID", String(id));
      await locked;
    });

    test(`an ACL that hides the database does not misplace a lock: ${library}`, async (t) => {
      const [username, key] = [newKey(), newKey()];
      await server.run("ACL", "SETUSER", username, "on", ">secret", "~*", "+@all", "-client");
      const sets = await connect(t, library, server, { username, password: "secret" });
      await sets.client.select(3);
      const lock = sets.lock(key, "job", { ttl }, () => gives(sets.members(key), ["job"]));
      await (mustAskForDatabase ? assert.rejects(lock, /NOPERM.*client\|info/) : lock);
    });

    holdTest("close releases holds, and ends waits and watches", async (sets, key) => {
      const watch = await sets.watch(key);
      const lock = sets.lock(key, "job", { ttl }, ({ signal }) => once(signal, "abort"));
      await until(() => sets.isMember(key, "job"));
      const waiter = sets.lock(key, "job", { ttl, wait: FOREVER }, assert.fail);
      const ends = [assert.rejects(lock, HoldLostError), assert.rejects(waiter, /closed/)];
      await until(async () => (await sets.waiters(key)).length === 1);
      await sets.close();
      await gives(Promise.all([sets.card(key), sets.waiters(key)]), [0, []]);
      await Promise.all(ends);
      await gives(watch[Symbol.asyncIterator]().next(), { done: true, value: undefined });
    });

    test(`the least ACL will do, and an observer that throws harms nothing: ${library}`, async (t) => {
      const [username, key, events] = [newKey(), newKey(), []];
      const commands = ["acquire", "add", "release"].map((name) => `+expset.${name}`);
      await server.run("ACL", "SETUSER", username, "on", ">secret", "~*", "+info", ...commands);
      if (mustAskForDatabase) await server.run("ACL", "SETUSER", username, "+client|info");
      const observer = (event) => (events.push(event), assert.fail("the observer is broken"));
      const sets = await connect(t, library, server, {
        username,
        password: "secret",
        expset: { observer },
      });
      const outcome = await sets.tryLock(key, "job", { ttl }, () =>
        sets.tryLock(key, "job", { ttl }, assert.fail),
      );
      assert.deepEqual(outcome, { acquired: true, result: { acquired: false } });
      assert.deepEqual(
        events.map(({ kind, helper, member }) => `${kind} ${helper} ${member}`),
        ["granted lock job", "refused lock job"],
      );
    });
  }
});
