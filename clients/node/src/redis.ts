// expset on node-redis.
import * as redis from "redis";
import type { RedisClientType, RedisClusterType, RedisSentinelType } from "redis";
import manifest from "redis/package.json" with { type: "json" };
import { withPrefix, type Wire } from "./arguments.js";
import { checkVersion } from "./driver.js";
import type { Driver, Queue, Send, Socket, Topology, Words } from "./driver.js";
import { explained, says } from "./errors.js";
import { Expset } from "./expset.js";
import { selectedDatabase } from "./selected-database.js";
import type { ExpsetOptions } from "./session.js";
import { within } from "./time.js";

export * from "./index.js";

type Client = RedisClientType;
type AnyClient = Client | RedisClusterType | RedisSentinelType;
type ClientOptions = Client["options"];

/** node-redis's own types vary with the client's options, so this names only what all share. */
export interface NodeRedisClient {
  readonly isOpen: boolean;
  sendCommand: (...args: never[]) => unknown;
}

export interface NodeRedisOptions extends ExpsetOptions {
  /** What `createSentinel` was given under this name. Only node-redis 5 needs it. */
  nodeClientOptions?: object;
}

const LONGEST_CONNECT_MS = 1000;

// A type mapping's keys are the protocol's own marks.
const [BLOB_STRING, NUMBER] = [..."$:"].map((mark) => mark.charCodeAt(0)) as [number, number];
const BYTES = { typeMapping: { [BLOB_STRING]: Buffer } };
/** Replaces the client's own mapping. Numbers come as strings, which keeps large ones exact. */
const RAW = { typeMapping: { [BLOB_STRING]: Buffer, [NUMBER]: String } };

/** expset's commands on what `createClient`, `createCluster` or `createSentinel` returned. */
export function createExpset(
  given: NodeRedisClient,
  { nodeClientOptions, ...options }: NodeRedisOptions = {},
): Expset<string> {
  checkVersion(manifest);
  if (typeof given?.sendCommand !== "function" || !("isOpen" in given)) {
    throw new TypeError('expected a node-redis client: for ioredis, import "expset/ioredis"');
  }
  const client = given as AnyClient;
  const prefix = prefixOf(client);
  const driver: Driver = {
    client,
    prefixed: (key) => withPrefix(prefix, key),
    isCluster: "masters" in client,
    // Its first releases of version 5 do not export the class.
    ReplyError: redis.ErrorReply ?? Error,
    queueOn: (batch, asPipeline) => queueOn(client, batch, asPipeline),
    isClosed: () => !client.isOpen,
    ...topologyOf(client, nodeClientOptions as ClientOptions | undefined),
  };
  return new Expset(driver, String, options);
}

/** A cluster and a Sentinel do not show their options, so a batch builds a GET of the empty key. */
function prefixOf(client: AnyClient): Wire {
  const batch: Multi = client.multi();
  let prefix: Wire = "";
  batch.addCommand = (...args) => (prefix = args.find(Array.isArray)![1]);
  batch.get("");
  return prefix;
}

function topologyOf(client: AnyClient, nodeOptions: ClientOptions | undefined): Topology {
  if ("masters" in client) return clusterTopology(client);
  if ("getMasterNode" in client) return sentinelTopology(client, nodeOptions);
  if (!("duplicate" in client)) throw new TypeError("node-redis's pools are not supported");
  const { database = 0, socket = {} } = client.options ?? {};
  const { path, host = "localhost", port = 6379 } = socket as Record<string, string | undefined>;
  const address = path ?? `${host}:${port}`;
  return {
    send: sender(client),
    nodeAt: () => address,
    database: () => selectedDatabase(client),
    socketTo: async (_node, selected) =>
      copyOf(client, selected === database ? undefined : selected),
  };
}

const sender =
  (client: Client): Send =>
  (words) =>
    client.sendCommand(words, RAW);

function sentinelTopology(sentinel: RedisSentinelType, options?: ClientOptions): Topology {
  if (!options && !("duplicate" in sentinel)) {
    throw new TypeError(
      `redis ${manifest.version} cannot copy a Sentinel client: use redis 6 or later, ` +
        "or give createExpset the same nodeClientOptions as createSentinel",
    );
  }
  let model: Client | undefined;
  let primary: { host: string; port: number } | undefined;
  return {
    send: (words, route) => sentinel.sendCommand(route?.readOnly, words, RAW),
    nodeAt() {
      primary = sentinel.getMasterNode() ?? primary;
      return primary && `${primary.host}:${primary.port}`;
    },
    async socketTo() {
      if (!options) return copyOfSentinel(sentinel);
      if (!primary) throw new Error("the client does not know the primary");
      // Making a client takes far longer than copying one.
      model ??= redis.createClient({ ...options }) as unknown as Client;
      return socketOf(model.duplicate(alone({ ...options.socket, ...primary })));
    },
  };
}

function clusterTopology(cluster: RedisClusterType): Topology {
  /** The table of slots, once one has been read that is newer than the client's. */
  let slots: RedisClusterType["slots"] | undefined;
  /** For each node, a client that has its options. */
  const clients = new Map<string, Client>();
  const primaries: {}[] = [];
  const copies: RedisClusterType[] = [];
  let refreshes = 0;
  return {
    send: (words, route) => cluster.sendCommand(route?.key, route?.readOnly, words, RAW),
    primaries: async () =>
      cluster.masters
        .toSorted((a, b) => a.address.localeCompare(b.address))
        .map((node) => async (words) => sender(await cluster.nodeClient(node))(words)),
    nodeAt: (slot) => (slots ?? cluster.slots)[slot]?.master.address,
    // The client cannot be told to read the slots again, but a copy does so as it connects.
    async refresh() {
      const known = [...clients.values(), ...cluster.masters.flatMap(({ client }) => client ?? [])];
      primaries.splice(
        0,
        Infinity,
        ...known.map(({ options }) => ({ ...options, ...alone(options.socket) })),
      );
      // The root nodes may be the dead ones, so a second copy asks the primaries.
      const turn = refreshes++ % 2;
      const options = { minimizeConnections: true, ...(turn === 0 && { rootNodes: primaries }) };
      const copy = (copies[turn] ??= cluster
        .duplicate({ ...options, clientSideCache: undefined })
        .on("error", () => {}));
      await copy.close();
      slots = (await copy.connect()).slots;
      const unknown = copy.masters.filter(
        ({ address }) => !cluster.nodeByAddress.has(address) && !clients.has(address),
      );
      const learnt = unknown.map(async (node) =>
        clients.set(node.address, await copy.nodeClient(node)),
      );
      await within(Promise.allSettled(learnt), LONGEST_CONNECT_MS);
      await copy.close();
    },
    async socketTo(address) {
      const node = cluster.nodeByAddress.get(address);
      if (node) clients.set(address, node.client ?? (await cluster.nodeClient(node)));
      const client = clients.get(address);
      if (!client) throw new Error("the client does not know which node has the key");
      return copyOf(client);
    },
  };
}

/** The options that turn off all that a client does by itself. */
const alone = (socket: object | undefined): {} => ({
  socket: { ...socket, reconnectStrategy: false, socketTimeout: undefined },
  commandOptions: { timeout: undefined },
  commandsQueueMaxLength: undefined,
  clientSideCache: undefined,
  pingInterval: undefined,
  maintNotifications: "disabled",
});

/** Only messages have users' bytes in them, and merging options adds to the cost of a renewal. */
const optionsFor = ([name]: Words) => (name === "EXPSET.RECEIVE" ? BYTES : undefined);

const copyOf = (client: Client, database?: number): Socket =>
  socketOf(client.duplicate(alone(client.options?.socket)), database);

function socketOf(copy: Client, database?: number): Socket {
  return {
    async open(onLoss) {
      copy.on("error", onLoss).unref();
      await copy.connect();
      if (database !== undefined) await copy.select(database);
    },
    send: (words, onReply, onError) =>
      void copy.sendCommand(words, optionsFor(words)).then(onReply, onError),
    close: () => void (copy.isOpen && copy.destroy()),
  };
}

function copyOfSentinel(sentinel: RedisSentinelType): Socket {
  const copy = sentinel.duplicate({
    maxCommandRediscovers: 0,
    masterPoolSize: 1,
    replicaPoolSize: 0,
    reserveClient: true,
    passthroughClientErrorEvents: true,
    clientSideCache: undefined,
    commandOptions: { timeout: undefined },
  });
  return {
    async open(onLoss) {
      copy.on("error", (error) => says(error, /^Master Client/) && onLoss(error.cause));
      await copy.connect();
      copy.on("topology-change", ({ type }) => {
        if (type === "MASTER_CHANGE") onLoss(new Error("Sentinel has replaced the primary"));
      });
    },
    send: (words, onReply, onError) =>
      void copy.sendCommand(false, words, optionsFor(words)).then(onReply, onError),
    close: () => void copy.destroy().catch(() => {}),
  };
}

interface Multi {
  addCommand(...args: unknown[]): unknown;
  get(key: string): unknown;
  exec(asPipeline: boolean): Promise<unknown[]>;
}

function queueOn(client: AnyClient, batch: object, asPipeline: boolean): Queue {
  if (!("addCommand" in batch)) throw new TypeError("expected the client's multi()");
  const multi = batch as Multi;
  return {
    add(words, route, onReply) {
      const readOnly = route?.readOnly ?? false;
      const where =
        "masters" in client ? [route?.key, readOnly] : "getMasterNode" in client ? [readOnly] : [];
      multi.addCommand(...where, words, (reply: unknown) => (onReply(reply), reply));
    },
    run: () => multi.exec(asPipeline).catch((error) => Promise.reject(explained(error))),
  };
}
