// Shows that ioredis-expset.js applies keyPrefix and, with --cluster, picks the right node.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { Cluster, Redis } from "ioredis";
import { expset } from "./ioredis-expset.js";

const url = process.env.REDIS_URL ?? "redis://127.0.0.1:6390";
const keyPrefix = `example:${randomUUID()}:`;
const ROUNDS = 50;
const TTL = 30;

/** @param {{ keyPrefix?: string }} options */
function connect(options) {
  return process.argv.includes("--cluster")
    ? new Cluster([url], { ...options, clusterRetryStrategy: null })
    : new Redis(url, { ...options, retryStrategy: null });
}

const client = connect({ keyPrefix });
const unprefixed = connect({});

/** How many MOVED replies the primaries have sent, by their own count. */
async function movedReplies() {
  let total = 0;
  for (const node of unprefixed instanceof Cluster ? unprefixed.nodes("master") : []) {
    total += Number(/errorstat_MOVED:count=(\d+)/.exec(await node.info("errorstats"))?.[1] ?? 0);
  }
  return total;
}

/** @param {number} round */
async function useKeys(round) {
  // Untagged, so its slot depends on the prefix too.
  const single = `single:${round}`;
  // Keys of one command must share a slot.
  const [a, b] = [`{${round}}:a`, `{${round}}:b`];

  assert.equal(await expset(client, "ADD", single, "x", TTL), 1);
  assert.equal(await expset(client, "MADD", a, "x", TTL, "y", TTL), 2);
  assert.equal(await expset(client, "MADD", Buffer.from(b), "y", TTL, "z", TTL), 2);
  assert.deepEqual(await expset(client, "MEMBERS", single), ["x"]);
  assert.deepEqual(await expset(client, "INTER", 2, a, b), ["y"]);
  assert.deepEqual(await expset(client, "DIFF", 2, a, b), ["x"]);
  assert.deepEqual((await expset(client, "UNION", 2, a, b)).sort(), ["x", "y", "z"]);
  assert.equal(await expset(client, "INTERCARD", 2, a, b, "LIMIT", 5), 1);

  for (const key of [single, a, b]) {
    assert.equal(await unprefixed.exists(key), 0, `${key} is stored without the prefix`);
    assert.equal(await unprefixed.del(keyPrefix + key), 1, `${keyPrefix}${key} is missing`);
  }
}

try {
  await Promise.all([client.ping(), unprefixed.ping()]);
  const before = await movedReplies();
  for (let round = 0; round < ROUNDS; round++) await useKeys(round);
  console.log(`every key was stored under ${keyPrefix}`);

  if (client instanceof Cluster) {
    const moved = (await movedReplies()) - before;
    console.log(`expset() on ${client.nodes("master").length} primaries: ${moved} MOVED replies`);
    assert.equal(moved, 0);

    // The control: a zero above means something only if this count is not zero.
    for (let round = 0; round < ROUNDS; round++) await client.call("EXPSET.CARD", `key:${round}`);
    const control = (await movedReplies()) - before;
    console.log(`client.call(): ${control} MOVED replies in ${ROUNDS} calls`);
    assert.ok(control > 0);
  }
} finally {
  client.disconnect();
  unprefixed.disconnect();
}
