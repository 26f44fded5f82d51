// What is particular to this package. clients/conformance has the cases that all packages share.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { FOREVER, HoldLostError } from "expset";
import { HOUR, LIBRARIES, connect, feedOf, fileScope, follow, gives, newKey } from "./clients.js";
import { startServer } from "./servers.js";

const server = await startServer(fileScope);
const ttl = HOUR;

const PROGRAMS = {
  "node-redis": `import { createExpset } from "expset/redis"; import { createClient } from "redis";
    const client = await createClient({ socket: { host: "127.0.0.1", port: ${server.port} } }).connect();
    const close = () => client.close();`,
  ioredis: `import { createExpset } from "expset/ioredis"; import { Redis } from "ioredis";
    const client = new Redis(${server.port}, "127.0.0.1");
    const close = () => client.quit();`,
};

describe("the session", { concurrency: 4 }, () => {
  for (const library of LIBRARIES) {
    const sessionTest = (name, body) =>
      test(`${name}: ${library}`, async (t) =>
        body(await connect(t, library, server), newKey(), t));

    test(`a program ends when it has closed its client: ${library}`, async () => {
      const program = `${PROGRAMS[library]}
        const [sets, key] = [createExpset(client), "${newKey()}"];
        const watch = await sets.watch(key);
        await sets.lock(key, "a", { ttl: { hours: 1 } }, async () => { for await (const _ of watch) break; });
        await sets.reserve({ key: key + ":calls", limits: { limit: 1, window: { hours: 1 } } });
        await close();
        console.log("done");`;
      const options = { cwd: import.meta.dirname, timeout: 90_000 };
      const { stdout } = await promisify(execFile)(
        process.execPath,
        ["--input-type=module", "-e", program],
        options,
      );
      assert.equal(stdout, "done\n");
    });

    sessionTest("bad options are errors, and change nothing", async (sets, key) => {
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
        [() => sets.reserve([]), /at least one/],
        [() => sets.reserve({ key, limits, wieght: 1 }), /unknown option 'wieght'/],
        [() => sets.reserve({ key, limits, name: "a\r\nb" }), /ASCII/],
      ]) {
        await assert.rejects(call, message);
      }
      await gives(server.run("EXISTS", key), 0);
    });

    sessionTest("the signal is a real one, and survives a spread", async (sets, key) => {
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

    sessionTest("a lost lease cannot change its successor's value", async (sets, key) => {
      const lock = sets.lock(key, "leader", { ttl }, async ({ setValue }) => {
        await sets.rem(key, "leader");
        await sets.acquire(key, "leader", HOUR, "next", { value: "theirs" });
        await assert.rejects(setValue("mine"), HoldLostError);
      });
      await assert.rejects(lock, HoldLostError);
      await gives(sets.get(key, "leader"), "theirs");
    });

    sessionTest("a refused hold leaves alone the block that has its holder", async (sets, key) => {
      const options = { ttl, nx: true, holder: "worker" };
      await sets.hold(key, "a", options, () =>
        assert.rejects(sets.hold(key, "a", options, assert.fail), /taken/),
      );
    });

    sessionTest("a hold stays in the database where it began", async (sets, key) => {
      await sets.client.select(3);
      await sets.hold(key, "a", { ttl }, async ({ setValue }) => {
        await sets.client.select(4);
        await setValue("v");
        await sets.hold(key, "b", { ttl }, () => gives(sets.members(key), ["b"]));
        await sets.client.select(3);
        await gives(sets.entries(key), [{ member: "a", value: "v" }]);
      });
    });

    sessionTest("a reservation names its limits, and can be refunded", async (sets, key) => {
      const limits = [
        { limit: 2, window: { minutes: 1 } },
        { limit: 9, window: HOUR },
      ];
      const call = await sets.reserve([
        { key, limits, name: "calls" },
        { key: `${key}:tokens`, limits: limits[1], weight: 4 },
      ]);
      assert.deepEqual(call.headers, {
        "RateLimit-Policy": '"calls-60s";q=2;w=60, "calls-3600s";q=9;w=3600, "budget2";q=9;w=3600',
        RateLimit: '"calls-60s";r=1;t=60, "calls-3600s";r=8;t=3600, "budget2";r=5;t=3600',
      });
      await assert.rejects(call.settle("other", 1), /no budget/);
      await call.refund();
      await gives(Promise.all([sets.sum(key), sets.sum(`${key}:tokens`)]), [0n, 0n]);
    });

    sessionTest(
      "a watch that falls far behind misses nothing, and holds up no other",
      async (sets, key, t) => {
        const [slow, other] = [await follow(t, sets, key), await follow(t, sets, `${key}:other`)];
        await sets.add(key, "first", HOUR);
        await slow.take(1);
        const names = Array.from({ length: 12_000 }, (_, index) => `m${index}`);
        await sets.mAdd(
          key,
          names.map((name) => [name, HOUR]),
        );
        await sets.add(`${key}:other`, "a", HOUR);
        await gives(other.take(1), ["joined a"]);
        assert.deepEqual(
          (await slow.take(names.length)).sort(),
          names.map((name) => `joined ${name}`).sort(),
        );
      },
    );

    sessionTest("a broken feed ends only its own watch", async (sets, key, t) => {
      const sound = newKey();
      const watches = [await follow(t, sets, key), await follow(t, sets, sound)];
      const [broken, change] = watches.map(({ take }) => take(1));
      await Promise.all([
        assert.rejects(broken, /WRONGTYPE/),
        server.run("SET", feedOf(key), "text"),
      ]);
      assert.match(watches[0].watch.trouble.message, /WRONGTYPE/);
      await sets.add(sound, "a", HOUR);
      await gives(change, ["joined a"]);
    });

    test(`at maxclients a hold uses the client's own connection: ${library}`, async (t) => {
      const full = await startServer(t);
      const sets = await connect(t, library, full);
      await sets.card("k");
      await full.run("CONFIG", "SET", "maxclients", 2);
      await sets.hold("k", "a", { ttl }, () => gives(sets.members("k"), ["a"]));
      await gives(sets.card("k"), 0);
    });

    test(`an ACL that lacks a newer command is told what to add: ${library}`, async (t) => {
      const user = { username: newKey(), password: "secret" };
      await server.run(
        "ACL",
        "SETUSER",
        user.username,
        "on",
        ">secret",
        "~*",
        "+@all",
        "-expset.acquire",
      );
      const sets = await connect(t, library, server, user);
      await assert.rejects(sets.lock(newKey(), "a", { ttl }, assert.fail), /add \+expset.acquire/);
    });
  }
});

test("without the module, a helper says so and sends nothing more", async (t) => {
  const bare = await startServer(t, "", { module: false });
  const sets = await connect(t, "ioredis", bare);
  await bare.run("CONFIG", "RESETSTAT");
  await assert.rejects(sets.lock("k", "a", { ttl }, assert.fail), /load expset 0.3.0/);
  await assert.rejects(
    sets.reserve({ key: "k", limits: { limit: 1, window: HOUR } }),
    /load expset/,
  );
  const before = await bare.run("INFO", "errorstats");
  await sleep(300);
  await gives(bare.run("INFO", "errorstats"), before);
});
