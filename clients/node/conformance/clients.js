// Each library's client, with its default settings.
import * as onIoredis from "expset/ioredis";
import * as onNodeRedis from "expset/redis";
import { Cluster, Redis } from "ioredis";
import { createClient, createCluster, createSentinel } from "redis";

const host = "127.0.0.1";
const name = "expset";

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
  async "node-redis"({ topology, port, db, username, password, timeout }) {
    // Its socketTimeout would close an idle client for good.
    const own = { username, password, ...(timeout && { commandOptions: { timeout } }) };
    const client = {
      single: () => createClient({ ...own, socket: { host, port } }),
      cluster: () => createCluster({ rootNodes: [{ socket: { host, port } }], defaults: own }),
      sentinel: () =>
        createSentinel({
          name,
          sentinelRootNodes: [{ host, port }],
          nodeClientOptions: { ...own, database: db },
        }),
    }[topology]();
    const close = () => client.isOpen && client.destroy();
    await client.on("error", () => {}).connect();
    // Its Sentinel client has no select().
    await prepare(client, topology === "sentinel" ? undefined : db, close);
    function pipeline(commands) {
      const multi = client.multi();
      for (const command of commands) multi.addCommand(command);
      return multi.execAsPipeline();
    }
    return { sets: onNodeRedis.createExpset(client), close, pipeline };
  },

  async ioredis({ topology, port, db, username, password, timeout }) {
    const own = { username, password, commandTimeout: timeout };
    const client = {
      single: () => new Redis({ ...own, host, port }),
      cluster: () => new Cluster([{ host, port }], { redisOptions: own }),
      sentinel: () => new Redis({ ...own, name, sentinels: [{ host, port }] }),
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
    return { sets: onIoredis.createExpset(client), close, pipeline };
  },
};
