// Each command gives the same result on every client and in both protocols.
import assert from "node:assert/strict";
import { test } from "node:test";
import { FOREVER, ModuleNotLoadedError, NEVER } from "expset";
import * as onIoredis from "expset/ioredis";
import * as onNodeRedis from "expset/redis";
import Redis from "ioredis";
import { createClient } from "redis";
import {
  HOUR,
  LIBRARIES,
  RESP_TYPES,
  connect,
  everyClient,
  fileScope,
  follow,
  gives,
  hasPrefix,
  newKey,
} from "./clients.js";
import { launch } from "./servers.js";

const RULES = "app:room:* FEED app:feed:{} LINK geo:{}; room:* FEED feed:{} LINK geo:{}";
const [server, cluster, bare] = await Promise.all([
  launch(fileScope, "single", "--rules", RULES),
  launch(fileScope, "cluster", "--rules", RULES),
  launch(fileScope, "single", "--no-module"),
]);

const MINUTE = { minutes: 1 };
const [DEADLINE, LATER] = [new Date("2100-01-01T00:00:00.123Z"), new Date("2101-01-01Z")];

const sorted = async (promise) => (await promise).toSorted();
const byMember = (a, b) => a.member.localeCompare(b.member);
const assertAboutAnHour = (ms) => assert.ok(ms > 3_540_000 && ms <= 3_600_000, `${ms} ms`);
const forAnHour = (members) => [...members].map((member) => [member, HOUR]);

async function scanAll(step) {
  const items = [];
  let cursor = null;
  do {
    const page = await step(cursor);
    items.push(...page.items);
    cursor = page.cursor;
  } while (cursor);
  return items;
}

const CHECKS = {
  async deadlines(sets, key) {
    await gives(sets.add(key, "a", HOUR), true);
    await gives(sets.add(key, "a", HOUR), false);
    await gives(sets.add(key, "a", HOUR, { nx: true }), false);
    await gives(sets.add(key, "b", HOUR, { xx: true }), false);
    await gives(sets.add(key, "a", MINUTE, { gt: true }), false);
    await gives(sets.add(key, "a", { days: 1 }, { lt: true }), false);
    await gives(sets.add(key, "b", HOUR, { maxCard: 1 }), false);
    await gives(sets.addAt(key, "b", DEADLINE), true);
    await gives(sets.pAddAt(key, "c", LATER), true);
    const ttls = Object.entries({ a: { minutes: 58, seconds: 60, ms: 60_000 }, d: FOREVER });
    await gives(sets.mAdd(key, ttls), 1);

    await gives(sets.card(key), 4);
    await gives(sets.isMember(key, "a"), true);
    await gives(sets.mIsMember(key, ["a", "x"]), [true, false]);
    assertAboutAnHour((await sets.ttl(key, "a")).seconds * 1000);
    assertAboutAnHour((await sets.pTtl(key, "a")).ms);
    const each = (members, method) => Promise.all([...members].map((m) => sets[method](key, m)));
    await gives(each("dx", "ttl"), [{ seconds: Infinity }, null]);
    await gives(each("dx", "pTtl"), [FOREVER, null]);
    await gives(each("bcdx", "pExpireTime"), [DEADLINE, LATER, NEVER, null]);
    await gives(sets.members(key), ["a", "b", "c", "d"]);
    await gives(sets.members(key, { rev: true, offset: 1, count: 2 }), ["c", "b"]);
    await gives(sets.members(key, { count: 0 }), []);
    await gives(sets.entries(key, { offset: 2, withTime: true, withValues: false }), [
      { member: "c", time: LATER },
      { member: "d", time: NEVER },
    ]);

    await gives(sets.add(key, "e", HOUR, { maxCard: 4, trim: true }), true);
    await gives(sets.addDisplacing(key, "f", HOUR, { maxCard: 4 }), "e");
    await gives(sets.addAtDisplacing(key, "g", LATER, { maxCard: 4 }), "f");
    await gives(sets.addDisplacing(key, "g", FOREVER, { maxCard: 4 }), null);
    await gives(sets.rem(key, ["g", "x"]), 1);
    await gives(sets.pop(key), "b");
    await gives(sets.popMembers(key, 5), ["c", "d"]);
    await gives(sets.pop(key), null);
    await gives(sets.entries(key), []);
  },

  async windows(sets, key) {
    const time = new Date(Date.now() - 600_000);
    await gives(sets.touch(key, "old", HOUR, { at: time }), true);
    await gives(sets.touch(key, "new", HOUR, { value: "v" }), true);
    await gives(sets.touch(key, "new", HOUR, { nx: true }), false);
    const [oldest] = await sets.entries(key, { withTime: true });
    assert.deepEqual(oldest, { member: "old", value: null, time });
    await gives(sets.members(key, { within: MINUTE }), ["new"]);
    await gives(sets.card(key, { within: MINUTE }), 1);
    await gives(sets.touchDisplacing(key, "next", HOUR, { maxCard: 2 }), "old");
  },

  async values(sets, key) {
    await sets.addAt(key, "a", DEADLINE, { value: "1" });
    await sets.addAt(key, "b", LATER, { value: "" });
    await sets.add(key, "c", FOREVER);
    await gives(sets.update(key, "a", "2"), true);
    await gives(sets.update(key, "x", "2"), false);
    await gives(sets.get(key, "a"), "2");
    await gives(sets.mGet(key, ["b", "c", "x"]), ["", null, null]);
    const entries = [
      { member: "a", value: "2" },
      { member: "b", value: "" },
      { member: "c", value: null },
    ];
    await gives(sets.entries(key), entries);
    await gives(sets.entries(key, { offset: 2, withTtl: true }), [{ ...entries[2], ttl: FOREVER }]);
    assert.deepEqual((await sets.randomEntries(key, 3)).sort(byMember), entries);
    const scanned = await scanAll((cursor) => sets.scanEntries(key, { cursor }));
    assert.deepEqual(scanned.sort(byMember), entries);
    await gives(sets.popEntries(key, 3), entries);
  },

  async holders(sets, key) {
    await gives(sets.addAt(key, "a", DEADLINE, { holder: "tab" }), true);
    await gives(sets.add(key, "a", FOREVER, { holder: "phone" }), false);
    await gives(sets.holders(key, "a"), ["tab", "phone"]);
    assert.deepEqual((await sets.holderEntries(key, "a"))[1], { member: "phone", ttl: FOREVER });
    const [first] = await sets.holderEntries(key, "a", { withTime: true });
    assert.deepEqual(first, { member: "tab", time: DEADLINE });
    await gives(sets.release(key, "a", "tab"), 1);
    await gives(sets.release(key, "a", "tab"), null);
    await gives(sets.release(key, "a", "phone"), 0);
  },

  async sampling(sets, key) {
    await gives(sets.randMember(key), null);
    await sets.add(key, "only", HOUR);
    await gives(sets.randMember(key), "only");
    await gives(sets.randomMembers(key, -2), ["only", "only"]);
    const many = new Set(Array.from({ length: 300 }, (_, number) => `m${number}`));
    await sets.mAdd(key, forAnHour(many));
    assert.notEqual((await sets.scan(key, { count: 20 })).cursor, null);
    const scanned = await scanAll((cursor) => sets.scan(key, { cursor, match: "m*", count: 50 }));
    assert.deepEqual(new Set(scanned), many);
  },

  async algebra(sets, key) {
    const keys = [`${key}:left`, Buffer.from(`${key}:right`)];
    await sets.mAdd(keys[0], forAnHour("abc"));
    await sets.mAdd(keys[1], forAnHour("bcd"));
    await gives(sorted(sets.inter(keys)), ["b", "c"]);
    await gives(sorted(sets.union(keys)), ["a", "b", "c", "d"]);
    await gives(sets.diff(keys), ["a"]);
    await gives(sets.interCard(keys), 2);
    await gives(sets.interCard(keys, { limit: 1 }), 1);
  },

  async limits(sets, key) {
    const limit = { limit: 3, window: HOUR };
    await gives(sets.allow(key, [{ limit: 9, window: MINUTE }, limit], { cost: 2 }), {
      allowed: true,
      remaining: 1,
      retryAfter: { ms: 0 },
      resetAfter: { ms: 3_600_000 },
    });
    const refused = await sets.allow(key, limit, { cost: 2 });
    assert.equal(refused.allowed, false);
    assertAboutAnHour(refused.retryAfter.ms);
    assert.equal((await sets.allow(key, limit, { peek: true })).allowed, true);
    await gives(sets.sum(key), 2n);
  },

  async weights(sets, key) {
    const limit = { limit: 400_000, window: HOUR };
    assert.equal((await sets.allow(key, limit, { weight: 16_000 })).remaining, 384_000);
    const forced = await sets.allow(key, limit, { weight: 1e12, force: true });
    assert.deepEqual(forced.retryAfter, FOREVER);
    await gives(sets.sum(key, { within: HOUR }), 1_000_000_016_000n);
    await gives(sets.card(key), 2);
  },

  async leases(sets, key) {
    const token = await sets.acquire(key, "job", HOUR, "first", { value: "v" });
    assert.ok(Number.isSafeInteger(token));
    await gives(sets.acquire(key, "job", HOUR, "second", { wait: { ms: 5 } }), null);
    await gives(sets.acquire(key, "other", HOUR, "second", { maxCard: 1 }), null);
    assert.ok((await sets.acquire(key, "job", HOUR, "first")) > token);
  },

  async budgets(sets, key) {
    const limits = { limit: 10, window: HOUR };
    const budgets = [
      { key, limits },
      { key: `${key}:tokens`, limits, weight: 8 },
    ];
    const [none, hour] = [{ ms: 0 }, { ms: 3_600_000 }];
    const usage = (used) => ({ used, retryAfter: none, nextAfter: hour, resetAfter: hour });
    await gives(sets.mAllow(budgets, { id: "a" }), {
      allowed: true,
      retryAfter: none,
      limits: [usage(1), usage(8)],
    });
    assert.equal((await sets.mAllow(budgets, { wait: { ms: 5 } })).allowed, false);
    await gives(sets.settle(`${key}:tokens`, "a", 2), true);
    await gives(sets.settle(`${key}:tokens`, "b", 2), false);
    assert.equal((await sets.allow(`${key}:tokens`, limits, { weight: 8, id: "a" })).remaining, 8);
  },

  async feedCheck(sets, unique) {
    const [key, feed] = ["room", "feed"].map((name) => unique.replace("key", name));
    const { id, epoch } = await sets.snapshot(key, feed, { withEpoch: true });
    await gives(
      sets.feedCheck([
        { feed, epoch, id },
        { feed: `${feed}:missing`, epoch, id },
      ]),
      [true, false],
    );
  },

  async snapshot(sets, unique) {
    const [key, feed] = ["room", "feed"].map((name) => unique.replace("key", name));
    const before = await sets.snapshot(key, feed);
    await sets.add(key, "a", HOUR, { value: "1" });
    const after = await sets.snapshot(key, feed);
    assert.deepEqual([before.members, after.members], [[], [{ member: "a", value: "1" }]]);
    assert.ok(after.id > before.id);
    const bare = await sets.snapshot(key, feed, { withValues: false });
    assert.deepEqual(bare.members, [{ member: "a" }]);
  },

  async inspection(sets, key, prefix) {
    await gives(sets.info(key), null);
    await sets.add(key, "a", FOREVER);
    await gives(sets.info(key), {
      source: "header",
      kind: "deadline",
      unit: "ms",
      window: { ms: 0 },
      live: 1,
      expired: 0,
      persistent: 1,
      nextExpiry: FOREVER,
    });
    await gives(sets.rule("other"), null);
    await gives(sets.rule("room:{1}"), {
      number: prefix ? 1 : 2,
      rule: `${prefix}room:* FEED ${prefix}feed:{} LINK geo:{}`,
      stream: null,
      feed: `${prefix}feed:{1}`,
      links: ["geo:{1}"],
    });
    assert.ok((await sets.help()).some((line) => line.includes("SNAPSHOT")));
    // The tags {a} and {b} are on different primaries.
    const keys = [`{a}${key}`, `{b}${key}`];
    for (const name of keys) await sets.add(name, "a", HOUR);
    const found = scanAll((cursor) => sets.scanKeys({ cursor, match: `{?}${key}`, count: 50 }));
    await gives(sorted(found), keys);
  },
};

/** With a key prefix, if the library has them. */
const prefixFor = (library) => (hasPrefix(library) ? "app:" : "");

async function runChecks(sets, prefix, isCluster) {
  for (const check of Object.values(CHECKS)) await check(sets, newKey(), prefix);
  if (isCluster) await assert.rejects(sets.inbox(), /single node/);
  else await checkInbox(sets, newKey());
}

async function checkInbox(sets, key) {
  const [inbox, wait] = [await sets.inbox(), HOUR];
  const budgets = [{ key: `${key}:calls`, limits: { limit: 1, window: HOUR } }];
  async function next() {
    const [{ at, waited, ...message }, ...more] = await sets.receive(inbox, { wait });
    assert.ok(more.length === 0 && !(at?.getTime() < 1e12) && !(waited?.ms < 0));
    return message;
  }
  await gives(sets.receive(inbox), []);
  const token = await sets.acquireWithInbox(key, "job", HOUR, "first", { wait, inbox });
  await sets.watchKey(key, inbox);
  await gives(next(), { kind: "snapshot", key, members: [{ member: "job", value: null }] });
  await sets.update(key, "job", "v");
  await gives(next(), { kind: "updated", key, member: "job", value: "v" });
  await gives(sets.unwatchKey(key, inbox), true);

  const options = { wait: FOREVER, inbox, value: "w", maxCard: 5 };
  await gives(sets.acquireWithInbox(key, "job", HOUR, "second", options), "waiting");
  const [{ waited, ...waiter }] = await sets.waiters(key, { count: 1 });
  assert.ok(waited.ms >= 0);
  assert.deepEqual(waiter, {
    command: "acquire",
    member: "job",
    holder: "second",
    value: "w",
    maxCard: 5,
    id: null,
    amount: null,
    remaining: FOREVER,
  });
  await sets.release(key, "job", "first");
  const { token: later, ...grant } = await next();
  assert.deepEqual(grant, { kind: "acquire", key, member: "job", holder: "second" });
  assert.ok(later > token);

  assert.equal((await sets.mAllowWithInbox(budgets, { id: "a", wait, inbox })).allowed, true);
  await gives(sets.mAllowWithInbox(budgets, { id: "b", wait, inbox }), "waiting");
  await sets.settle(budgets[0].key, "a", 0);
  const { kind, id, verdict } = await next();
  assert.deepEqual([kind, id, verdict.allowed], ["mallow", "b", true]);
}

for (const client of everyClient(server, cluster)) {
  test(`every command: ${client.name}`, async (t) => {
    const keyPrefix = prefixFor(client.library);
    await runChecks(await client.connect(t, { keyPrefix }), keyPrefix, client.kind === "cluster");
  });

  test(
    `the prefix is stored, and decides the node: ${client.name}`,
    { skip: !hasPrefix(client.library) },
    async (t) => {
      const [prefixed, plain] = [
        await client.connect(t, { keyPrefix: "[p]:" }),
        await client.connect(t),
      ];
      const onBoth = (...words) =>
        Promise.all(["primary", "other"].map((role) => cluster.order("send", role, ...words)));
      await onBoth("CONFIG", "RESETSTAT");
      for (let round = 0; round < 20; round++) {
        const key = `${client.name}:${round}`;
        await prefixed.add(key, "a", HOUR);
        await gives(prefixed.union([key]), ["a"]);
        await gives(Promise.all([plain.card(key), plain.card(`[p]:${key}`)]), [0, 1]);
      }
      assert.doesNotMatch(String(await onBoth("INFO", "errorstats")), /MOVED/);
      const match = `${client.name}:7`;
      await gives(
        scanAll((cursor) => prefixed.scanKeys({ cursor, match, count: 1000 })),
        [match],
      );
    },
  );

  test(`bytes stay as they are: ${client.name}`, async (t) => {
    const sets = (await client.connect(t)).binary;
    const [data, twin] = [Buffer.from([0, 0xff, 13, 10]), new Uint8Array([0, 0xfe, 13, 10])];
    const key = Buffer.concat([Buffer.from(newKey()), data]);
    await sets.add(key, data, HOUR, { value: data, holder: data });
    await gives(sets.entries(key), [{ member: data, value: data }]);
    await gives(sets.holders(key, data), [data]);
    const { watch, take } = await follow(t, sets, key);
    await sets.add(key, twin, HOUR);
    await take(1);
    assert.deepEqual(watch.members, [
      { member: data, value: data },
      { member: Buffer.from(twin), value: null },
    ]);
  });
}

test("a client's own reply settings change nothing, and every command is reached", async (t) => {
  await server.run("CONFIG", "RESETSTAT");
  const typeMapping = { [RESP_TYPES.MAP]: Map, [RESP_TYPES.SET]: Set };
  for (const [library, options] of [
    ["ioredis", { replyMapping: "resp3", stringNumbers: true, enableAutoPipelining: true }],
    ["node-redis", { commandOptions: { typeMapping } }],
  ]) {
    const sets = await connect(t, library, server, { keyPrefix: prefixFor(library), ...options });
    await runChecks(sets, prefixFor(library));
    const key = newKey();
    const { take } = await follow(t, sets, key);
    await sets.add(key, "a", HOUR);
    await gives(take(1), ["joined a"]);
  }
  const commands = await server.run("COMMAND", "LIST", "FILTERBY", "PATTERN", "expset.*");
  const stats = (await server.run("INFO", "commandstats")).toLowerCase();
  assert.ok(commands.length >= 32);
  for (const name of commands) assert.ok(stats.includes(`_${name.toLowerCase()}:`), name);
});

test("a sum beyond 2^53 is exact, or else an error", async (t) => {
  const [key, limit] = [newKey(), { limit: 1, window: HOUR }];
  const sets = await connect(t, "node-redis", server);
  const record = (weight) => sets.allow(key, limit, { weight, force: true });
  await Promise.all([record(1), ...Array.from({ length: 9100 }, () => record(1e12))]);
  await gives(sets.sum(key), 9_100_000_000_000_001n);
  await assert.rejects((await connect(t, "ioredis", server)).sum(key), /stringNumbers/);
});

for (const library of LIBRARIES) {
  test(`info previews an adoption: ${library}`, async (t) => {
    const [sets, key] = [await connect(t, library, server), newKey()];
    await server.run("ZADD", key, 1.5e9, "old", 4e9, "new");
    const graced = await sets.info(key, { adopt: "s", grace: MINUTE });
    const windowed = await sets.info(key, { adopt: "s", window: HOUR });
    assert.deepEqual([graced.source, graced.kind, graced.window.ms], ["preview", "deadline", 6e4]);
    assert.deepEqual([windowed.kind, windowed.window.ms, windowed.expired], ["window", 3.6e6, 1]);
  });

  test(`bad arguments are errors: ${library}`, async (t) => {
    const [sets, key] = [await connect(t, library, server), newKey()];
    for (const ttl of [30, "30", {}, { second: 30 }, { seconds: "30" }, undefined]) {
      await assert.rejects(sets.add(key, "a", ttl), /needs its unit/);
    }
    await assert.rejects(sets.addAt(key, "a", 4e9), /valid Date/);
    await assert.rejects(sets.add(key, "a", HOUR, { NX: true }), /unknown option 'NX'/);
    await assert.rejects(sets.add(key, undefined, HOUR), /a string or a Buffer/);
    await assert.rejects(sets.add(key, "a", { ms: 0 }), /invalid ttl/);
    await gives(sets.card(key), 0);
  });

  test(`a missing module is named: ${library}`, async (t) => {
    const sets = await connect(t, library, bare);
    const lock = () => sets.lock("k", "a", { ttl: HOUR }, assert.fail);
    for (const call of [() => sets.card("k"), () => sets.help(), () => sets.watch("k"), lock]) {
      await assert.rejects(call, ModuleNotLoadedError);
    }
  });
}

test("the other library's client is refused", () => {
  assert.throws(() => onIoredis.createExpset(createClient()), /expset\/redis/);
  assert.throws(
    () => onNodeRedis.createExpset(new Redis({ lazyConnect: true })),
    /expset\/ioredis/,
  );
});
