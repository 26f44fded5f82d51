// expset on node-redis.
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import {
  ErrorReply,
  RESP_TYPES,
  type RedisClientType,
  type RedisClusterType,
  type RedisSentinelType,
} from "redis";
import type { Connection, Driver, Home, Queue, Send } from "./driver.js";
import { explained } from "./errors.js";
import { Expset } from "./expset.js";
import { throttled } from "./time.js";

export * from "./index.js";

type Client = RedisClientType;
type AnyClient = Client | RedisClusterType | RedisSentinelType;

/** node-redis's own types vary with the client's options, so this names only what all share. */
export interface NodeRedisClient {
  readonly isOpen: boolean;
  sendCommand: (...args: never[]) => unknown;
  duplicate: (...args: never[]) => unknown;
}

// Replaces the client's own mapping. Numbers come as strings, which keeps large ones exact.
const RAW = { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer, [RESP_TYPES.NUMBER]: String } };
// As an object's keys, the names of feeds would be text and not bytes.
const RAW_MAPS = { [RESP_TYPES.BLOB_STRING]: Buffer, [RESP_TYPES.MAP]: Array };

/** expset's commands on what `createClient`, `createCluster` or `createSentinel` returned. */
export function createExpset(nodeRedis: NodeRedisClient): Expset<string> {
  if (typeof nodeRedis?.duplicate !== "function" || !("isOpen" in nodeRedis)) {
    throw new TypeError('expected a node-redis client: for ioredis, import "expset/ioredis"');
  }
  const client = nodeRedis as AnyClient;
  const driver: Driver = {
    client,
    keyPrefix: client._keyPrefix ?? "",
    isCluster: "masters" in client,
    queueOn: (batch, asPipeline) => queueOn(client, batch, asPipeline),
    discovery: () => undefined,
    isClosed: () => !client.isOpen,
    isConnected: () => !("masters" in client) && client.isReady,
    isReply: (error) => error instanceof ErrorReply,
    ...routing(client),
  };
  return new Expset(driver, String);
}

type Routing = Pick<
  Driver,
  "send" | "primaries" | "nodeAt" | "rediscover" | "database" | "connectionTo"
>;

function routing(client: AnyClient): Routing {
  if ("masters" in client) return clusterRouting(client);
  return "getMasterNode" in client ? sentinelRouting(client) : serverRouting(client);
}

const sender =
  (client: Client): Send =>
  (command, args) =>
    client.sendCommand([command, ...args], RAW);

function serverRouting(client: Client): Routing {
  const send = sender(client);
  let database = client.options.database ?? 0;
  return {
    send,
    primaries: async () => [send],
    nodeAt: () => "primary",
    rediscover: () => {},
    database: () => (database = selectedDatabase(client) ?? database),
    connectionTo: async (home) => copyOf(client, home.database),
  };
}

/** node-redis tells this only to tracers. An empty pipeline is traced at once, and sends nothing. */
function selectedDatabase(client: Client): number | undefined {
  let database: number | undefined;
  const note = (context: unknown) => (database = (context as { database: number }).database);
  subscribe("tracing:node-redis:batch:start", note);
  client._executePipeline([]).catch(() => {});
  unsubscribe("tracing:node-redis:batch:start", note);
  return database;
}

function sentinelRouting(sentinel: RedisSentinelType): Routing {
  const send: Send = (command, args, route) =>
    sentinel.sendCommand(route?.readOnly, [command, ...args], RAW);
  let primary = { host: "", port: 0, name: "unknown" };
  return {
    send,
    primaries: async () => [send],
    nodeAt() {
      const { host, port } = sentinel.getMasterNode() ?? primary;
      if (host !== primary.host || port !== primary.port)
        primary = { host, port, name: `${host}:${port}` };
      return primary.name;
    },
    // The Sentinels tell the client.
    rediscover: () => {},
    database: () => undefined,
    connectionTo: () =>
      sentinel._execute(false, async (client) => copyOf(client as unknown as Client)),
  };
}

function clusterRouting(cluster: RedisClusterType): Routing {
  return {
    send: (command, args, route) =>
      cluster.sendCommand(route?.key, route?.readOnly, [command, ...args], RAW),
    primaries: async () =>
      cluster.masters
        .toSorted((a, b) => a.address.localeCompare(b.address))
        .map(
          (node) => async (command, args) => sender(await cluster.nodeClient(node))(command, args),
        ),
    nodeAt: (slot) => cluster.slots[slot]?.master.address ?? "unknown",
    // Left to itself, the client looks for a new primary only after seconds.
    rediscover: throttled((node) => {
      if (cluster.isOpen) cluster._slots.rediscover(undefined, new Set([node])).catch(() => {});
    }),
    database: () => undefined,
    async connectionTo({ slot }: Home) {
      const primary = cluster.slots[slot]?.master;
      if (!primary) throw new Error(`no known primary serves slot ${slot}`);
      return copyOf(primary.client ?? (await cluster.nodeClient(primary)));
    },
  };
}

function copyOf(client: Client, database?: number): Connection {
  const copy = client.duplicate({
    socket: { ...client.options.socket, reconnectStrategy: false, socketTimeout: undefined },
    commandOptions: { timeout: undefined, typeMapping: RAW_MAPS as {} },
    commandsQueueMaxLength: undefined,
    clientSideCache: undefined,
    pingInterval: undefined,
    maintNotifications: "disabled",
  });
  return {
    async open(onLoss) {
      copy.on("error", onLoss).unref();
      await copy.connect();
      if (database !== undefined && database !== selectedDatabase(copy))
        await copy.select(database);
    },
    send: (command, args) => copy.sendCommand([command, ...args]),
    close: () => void (copy.isOpen && copy.destroy()),
  };
}

interface Multi {
  addCommand(...args: unknown[]): unknown;
  exec(asPipeline: boolean): Promise<unknown[]>;
}

function queueOn(client: AnyClient, batch: object, asPipeline: boolean): Queue {
  if (!("addCommand" in batch)) throw new TypeError("expected the client's multi()");
  const multi = batch as Multi;
  return {
    add(command, args, route, onReply) {
      const readOnly = route?.readOnly ?? false;
      const where =
        "masters" in client ? [route?.key, readOnly] : "getMasterNode" in client ? [readOnly] : [];
      multi.addCommand(...where, [command, ...args], (reply: unknown) => (onReply(reply), reply));
    },
    run: () =>
      multi.exec(asPipeline).catch((error) => {
        const unknown = /^ERR unknown command '(EXPSET\.\w+)'/.exec(error?.message)?.[1];
        throw unknown ? explained(error, unknown, []) : error;
      }),
  };
}
