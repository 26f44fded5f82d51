// The same options for both libraries, and what the tests share.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after } from "node:test";
import * as onIoredis from "expset/ioredis";
import * as onNodeRedis from "expset/redis";
import Redis, { Cluster } from "ioredis";
import { createClient, createCluster, createSentinel } from "redis";

export const LIBRARIES = ["node-redis", "ioredis"];
/** node-redis 5.0 does not export these. */
export const RESP_TYPES = { BLOB_STRING: 36, MAP: 37, SET: 126 };
export const HOUR = { hours: 1 };

export const gives = async (promise, expected) => assert.deepEqual(await promise, expected);

/** For servers that last as long as a test file. */
export const fileScope = { after };

export const newKey = () => `key:{${randomUUID()}}`;

/** node-redis 5 has no key prefix, and ioredis 5 no RESP3. */
export const isOldest = process.env.LIBRARIES === "oldest";
export const hasPrefix = (library) => !isOldest || library === "ioredis";

/** Every library, on one server and a cluster, in both protocols. */
export const everyClient = (server, cluster) =>
  LIBRARIES.flatMap((library) =>
    (isOldest && library === "ioredis" ? [2] : [2, 3]).flatMap((protocol) =>
      Object.entries({ server, cluster }).map(([kind, target]) => ({
        name: `${library}, ${kind}, RESP${protocol}`,
        library,
        kind,
        connect: (t, options) => connect(t, library, target, { kind, protocol, ...options }),
      })),
    ),
  );

/** Making a client takes far longer than copying one. */
const blank = { 2: createClient({ RESP: 2 }), 3: createClient({ RESP: 3 }) };

export async function connect(t, library, { port }, options = {}) {
  const { kind = "server", protocol = 3, expset, ...rest } = options;
  const node = { host: "127.0.0.1", port };
  if (library === "ioredis") {
    const client = {
      server: () => new Redis({ ...node, protocol, ...rest }),
      cluster: () => new Cluster([node], { redisOptions: { protocol }, ...rest }),
      sentinel: () => new Redis({ sentinels: [node], name: "expset", ...rest }),
    }[kind]();
    client.on("error", () => {});
    t.after(() => client.disconnect());
    return Object.assign(onIoredis.createExpset(client, expset), {
      client,
      quit: () => client.disconnect(),
    });
  }
  const shared = { RESP: protocol, ...rest };
  const client = {
    server: () => blank[protocol].duplicate({ socket: node, ...shared }),
    cluster: () => createCluster({ rootNodes: [{ socket: node }], ...shared }),
    sentinel: () => createSentinel({ sentinelRootNodes: [node], name: "expset", ...shared }),
  }[kind]();
  await client.on("error", () => {}).connect();
  const quit = () => client.isOpen && client.destroy();
  t.after(quit);
  const own = { ...expset, ...(!client.duplicate && { nodeClientOptions: {} }) };
  return Object.assign(onNodeRedis.createExpset(client, own), { client, quit });
}

/** Starts a watch. `take` gives its next changes, without their times. */
export async function follow(t, sets, key, options) {
  const watch = await sets.watch(key, options);
  t.after(() => watch.close());
  const changes = watch[Symbol.asyncIterator]();
  async function take(count) {
    const taken = [];
    while (taken.length < count) {
      const deadline = setTimeout(() => watch.close(), 30_000);
      const next = await changes.next().finally(() => clearTimeout(deadline));
      if (next.done) assert.fail(`no more changes after [${taken}]`);
      const { event, member, value, reason } = next.value;
      taken.push([event, member, value, reason].filter((part) => part != null).join(" "));
    }
    return taken;
  }
  return { watch, changes, take };
}
