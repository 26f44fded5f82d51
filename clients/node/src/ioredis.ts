// expset on ioredis.
import ioredis, { type ChainableCommander, type Cluster, type Command, type Redis } from "ioredis";
import manifest from "ioredis/package.json" with { type: "json" };
import { withPrefix } from "./arguments.js";
import { checkVersion } from "./driver.js";
import type { Driver, Queue, Route, Send, Socket, Topology, Words } from "./driver.js";
import { explained } from "./errors.js";
import { Expset } from "./expset.js";
import type { ExpsetOptions } from "./session.js";

export * from "./index.js";

/** ioredis's own types vary with its version and options, so this names only what all share. */
export interface IoredisClient {
  readonly status: string;
  duplicate: (...args: never[]) => unknown;
}

/** expset's commands on a `Redis` or a `Cluster`. */
export function createExpset(given: IoredisClient, options: ExpsetOptions = {}): Expset<string> {
  checkVersion(manifest);
  if (typeof given?.status !== "string" || typeof given.duplicate !== "function") {
    throw new TypeError('expected an ioredis client: for node-redis, import "expset/redis"');
  }
  const client = given as Redis | Cluster;
  const driver: Driver = {
    client,
    prefixed: (key) => withPrefix(client.options.keyPrefix ?? "", key),
    isCluster: "nodes" in client,
    ReplyError: ioredis.ReplyError,
    queueOn,
    isClosed: () => client.status === "end",
    ...("nodes" in client ? clusterTopology(client) : serverTopology(client)),
  };
  return new Expset(driver, String, options);
}

/** ioredis finds keys by a built-in table, and would send any other command to a random node. */
function routedCommand([name, ...args]: Words, route?: Route): Command {
  const command = new ioredis.Command(name, args, { readOnly: route?.readOnly });
  command.getKeys = () => (route ? [route.key] : []);
  return command;
}

const sender =
  (client: Redis | Cluster): Send =>
  (words, route) => {
    const command = routedCommand(words, route);
    client.sendCommand(command);
    return command.promise;
  };

const addressOf = ({ options }: Redis) => options.path || `${options.host}:${options.port}`;

const databaseOf = (client: Redis) => client.condition?.select ?? client.options.db ?? 0;

/** While it reconnects, ioredis 5 shows the database in its options, and not the selected one. */
const lastSelected = new WeakMap<Redis, number>();

function serverTopology(client: Redis): Topology {
  if (!lastSelected.has(client)) {
    lastSelected.set(client, databaseOf(client));
    client.on("select", (database) => lastSelected.set(client, database));
  }
  // Under Sentinel each copy finds the primary by itself.
  const address = client.options.sentinels ? client.options.name! : addressOf(client);
  return {
    send: sender(client),
    nodeAt: () => address,
    database: () => (client.status === "ready" ? databaseOf(client) : lastSelected.get(client)),
    socketTo: async (_node, database) => copyOf(client, database),
  };
}

function clusterTopology(cluster: Cluster): Topology {
  // The cluster forgets a node whenever its own connection to it breaks.
  const known = new Map<string, Redis>();
  // Any command waits until the client knows its nodes.
  const ready = async () => cluster.status === "ready" || cluster.ping();
  return {
    send: sender(cluster),
    async primaries() {
      await ready();
      const primaries = cluster.nodes("master");
      return primaries.toSorted((a, b) => addressOf(a).localeCompare(addressOf(b))).map(sender);
    },
    nodeAt: (slot) => cluster.slots[slot]?.[0],
    refresh: () => ready().then(() => new Promise((done) => cluster.refreshSlotsCache(done))),
    async socketTo(address) {
      for (const node of cluster.nodes("all")) known.set(addressOf(node), node);
      const node = known.get(address);
      if (!node) throw new Error("the client does not know which node has the key");
      return copyOf(node, node.options.db);
    },
  };
}

function copyOf(client: Redis, db: number | undefined): Socket {
  const copy = client.duplicate({
    db,
    role: "master",
    lazyConnect: true,
    retryStrategy: null,
    sentinelRetryStrategy: () => null,
    reconnectOnError: null,
    commandTimeout: undefined,
    socketTimeout: undefined,
    blockingTimeout: undefined,
    disconnectTimeout: 0,
    // The old primary can go on taking writes for seconds after a Sentinel has replaced it.
    failoverDetector: true,
    replyMapping: "legacy",
    maintNotifications: "disabled",
    // ioredis ignores an error in reply to this, even one that says why the server hangs up.
    disableClientInfo: true,
  });
  let pipeline: ChainableCommander | undefined;
  function flush() {
    pipeline?.exec().catch(() => {});
    pipeline = undefined;
  }
  return {
    open(onLoss) {
      copy.on("error", onLoss).on("end", () => onLoss(new Error("the connection was closed")));
      return copy.connect();
    },
    send([name, ...args], onReply, onError) {
      // Without a pipeline, ioredis makes a system call for each command.
      if (!pipeline) process.nextTick(flush);
      pipeline ??= copy.pipeline();
      pipeline.callBuffer(name, args, (error, reply) => (error ? onError(error) : onReply(reply)));
    },
    close: () => copy.disconnect(),
  };
}

function queueOn(batch: object, asPipeline: boolean): Queue {
  if (!("isPipeline" in batch)) throw new TypeError("expected the client's multi() or pipeline()");
  if (asPipeline) throw new TypeError("with ioredis, pass pipeline() and leave out asPipeline");
  const pipeline = batch as unknown as ChainableCommander & Pick<Redis, "sendCommand">;
  return {
    add(words, route, onReply) {
      const command = routedCommand(words, route);
      // It gets QUEUED, and then the command's part of the reply to EXEC.
      command.transformReply = (reply) => (onReply(reply), reply);
      pipeline.sendCommand(command);
    },
    async run() {
      const replies = await pipeline.exec().catch((error) => {
        throw explained(error.previousErrors?.[0] ?? error);
      });
      if (replies === null) throw new Error("the transaction did not run: a watched key changed");
      const failure = replies.flat(2).find((part) => part instanceof Error);
      if (failure) throw explained(failure);
      return replies;
    },
  };
}
