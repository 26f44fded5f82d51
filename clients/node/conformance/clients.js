// Each library's client, with its default settings.
import { readFileSync } from "node:fs";
import * as onIoredis from "expset/ioredis";
import * as onNodeRedis from "expset/redis";
import Redis, { Cluster } from "ioredis";
import { createClient, createCluster, createSentinel } from "redis";

const host = "127.0.0.1";
const name = "expset";
/** Making a node-redis client takes far longer than copying one. */
let blank;

async function prepare(client, db, close) {
  try {
    await client.ping();
    if (db !== undefined) await client.select(db);
  } catch (error) {
    close();
    throw error;
  }
}

export const CLIENTS = {
  async "node-redis"(request, options) {
    const { topology, port, db, username, password, timeout, ca } = request;
    const tls = ca && { tls: true, ca: readFileSync(ca) };
    // Its socketTimeout would close an idle client for good.
    const commandOptions = timeout && { timeout };
    const own = { username, password, socket: { ...tls }, ...(timeout && { commandOptions }) };
    const nodeClientOptions = { ...own, database: db };
    const client = {
      single: () =>
        (blank ??= createClient()).duplicate({ ...own, socket: { host, port, ...tls } }),
      cluster: () => createCluster({ rootNodes: [{ socket: { host, port } }], defaults: own }),
      sentinel: () =>
        createSentinel({
          name,
          sentinelRootNodes: [{ host, port }],
          nodeClientOptions,
          sentinelClientOptions: { password: request.sentinel_password, socket: { ...tls } },
        }),
    }[topology]();
    if (!client.duplicate) options = { ...options, nodeClientOptions };
    const close = () => client.isOpen && client.destroy();
    await client.on("error", () => {}).connect();
    // Its Sentinel client has no select().
    await prepare(client, topology === "sentinel" ? undefined : db, close);
    function pipeline(commands) {
      const multi = client.multi();
      for (const command of commands) multi.addCommand(command);
      return multi.execAsPipeline();
    }
    return { sets: onNodeRedis.createExpset(client, options), close, pipeline };
  },

  async ioredis(request, options) {
    const { topology, port, db, username, password, timeout, ca } = request;
    const tls = ca && { ca: readFileSync(ca) };
    const own = { username, password, commandTimeout: timeout, tls };
    const sentinel = {
      sentinelPassword: request.sentinel_password,
      ...(tls && { sentinelTLS: tls, enableTLSForSentinelMode: true }),
    };
    const client = {
      single: () => new Redis({ ...own, host, port }),
      cluster: () => new Cluster([{ host, port }], { redisOptions: own }),
      sentinel: () => new Redis({ ...own, ...sentinel, name, sentinels: [{ host, port }] }),
    }[topology]();
    const close = () => client.disconnect();
    await prepare(
      client.on("error", () => {}),
      db,
      close,
    );
    async function pipeline(commands) {
      const batch = client.pipeline();
      for (const command of commands) batch.call(...command);
      return (await batch.exec()).map(([, reply]) => reply);
    }
    return { sets: onIoredis.createExpset(client, options), close, pipeline };
  },
};
