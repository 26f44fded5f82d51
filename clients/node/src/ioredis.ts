// expset on ioredis.
import { Command, type Cluster, type Redis } from "ioredis";
import type { Wire } from "./arguments.js";
import type { Connection, Driver, Home, Queue, Route, Send } from "./driver.js";
import { explained } from "./errors.js";
import { Expset } from "./expset.js";
import { throttled } from "./time.js";

export * from "./index.js";

type Client = Redis<any> | Cluster<any>;

/** expset's commands on a `Redis` or a `Cluster`. */
export function createExpset(client: Client): Expset<string> {
  if (typeof client?.isCluster !== "boolean" || typeof client.duplicate !== "function") {
    throw new TypeError('expected an ioredis client: for node-redis, import "expset/redis"');
  }
  const driver: Driver = {
    client,
    keyPrefix: client.options.keyPrefix ?? "",
    isCluster: client.isCluster,
    send: sender(client),
    queueOn,
    isClosed: () => client.status === "end",
    isConnected: () => !client.isCluster && client.status === "ready",
    isReply: (error) => error instanceof Error && error.name === "ReplyError",
    ...(isCluster(client) ? clusterRouting(client) : serverRouting(client)),
  };
  return new Expset(driver, String);
}

/** ioredis finds keys by a built-in table, and would send any other command to a random node. */
function routedCommand(name: string, args: Wire[], route?: Route): Command {
  const command = new Command(name, args, { readOnly: route?.readOnly });
  command.getKeys = () => (route ? [route.key] : []);
  return command;
}

const sender =
  (client: Client): Send =>
  (name, args, route) => {
    const command = routedCommand(name, args, route);
    client.sendCommand(command);
    return command.promise;
  };

const isCluster = (client: Client): client is Cluster<any> => client.isCluster;
const addressOf = ({ options }: Redis<any>) => `${options.host}:${options.port}`;

/** Under Sentinel each copy finds the primary by itself. */
const serverRouting = (client: Redis<any>) => ({
  primaries: async () => [sender(client)],
  discovery: () => undefined,
  nodeAt: () => "primary",
  rediscover: () => {},
  database: () => client.condition?.select ?? client.options.db,
  connectionTo: async ({ database }: Home) => copyOf(client, database),
});

function clusterRouting(cluster: Cluster<any>) {
  const nodeAt = (slot: number) => cluster.slots[slot]?.[0] ?? "unknown";
  return {
    async primaries() {
      // Any command waits until the client knows its nodes.
      if (cluster.status !== "ready") await cluster.ping();
      return cluster
        .nodes("master")
        .toSorted((a, b) => addressOf(a).localeCompare(addressOf(b)))
        .map(sender);
    },
    discovery: () => (cluster.slots.length === 0 ? cluster.ping() : undefined),
    nodeAt,
    rediscover: throttled(() => cluster.status === "end" || cluster.refreshSlotsCache()),
    database: () => undefined,
    async connectionTo({ slot }: Home) {
      const primary = cluster.nodes("all").find((node) => addressOf(node) === nodeAt(slot));
      if (!primary) throw new Error(`no known primary serves slot ${slot}`);
      return copyOf(primary, primary.options.db);
    },
  };
}

function copyOf(client: Redis<any>, db: number | undefined): Connection {
  const copy = client.duplicate({
    db,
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
  let corked = false;
  return {
    async open(onLoss) {
      copy.on("error", onLoss).on("end", () => onLoss(new Error("the connection was closed")));
      await copy.connect();
      copy.stream.unref();
      dropOnlyIfReplaced(copy);
    },
    send(name, args) {
      // ioredis would make a system call for each command.
      if (!corked) {
        corked = true;
        copy.stream.cork();
        process.nextTick(() => ((corked = false), copy.stream.uncork()));
      }
      const command = new Command(name, args);
      copy.sendCommand(command);
      return command.promise;
    },
    close() {
      copy.disconnect();
      copy.stream?.destroy();
    },
  };
}

/** ioredis would drop the connection at any failover, even one of another primary, or to this one. */
function dropOnlyIfReplaced(copy: Redis<any>): void {
  const { connector } = copy as unknown as {
    connector?: { failoverDetector?: { sentinels?: { client: Redis }[] } };
  };
  for (const { client } of connector?.failoverDetector?.sentinels ?? []) {
    client.removeAllListeners("message").on("message", (_channel, news) => {
      const [name, , , host, port] = news.split(" ");
      const isOurs = host === copy.stream.remoteAddress && Number(port) === copy.stream.remotePort;
      if (name === copy.options.name && !isOurs) copy.disconnect();
    });
  }
}

interface Pipeline {
  sendCommand(command: Command): unknown;
  exec(): Promise<[Error | null, unknown][] | null>;
}

function queueOn(batch: object, asPipeline: boolean): Queue {
  if (!("isPipeline" in batch)) throw new TypeError("expected the client's multi() or pipeline()");
  if (asPipeline) throw new TypeError("with ioredis, pass pipeline() and leave out asPipeline");
  const pipeline = batch as unknown as Pipeline;
  return {
    add(name, args, route, onReply) {
      const command = routedCommand(name, args, route);
      // It gets QUEUED, and then the command's part of the reply to EXEC.
      command.transformReply = (reply) => (onReply(reply), reply);
      pipeline.sendCommand(command);
    },
    async run() {
      const replies = await pipeline
        .exec()
        .catch((error) => fail(error.previousErrors?.[0] ?? error));
      if (replies === null) throw new Error("the transaction did not run: a watched key changed");
      const failure = replies.flat(2).find((part) => part instanceof Error);
      return failure ? fail(failure) : replies;
    },
  };
}

function fail(error: Error & { command?: { name: string; args: unknown[] } }): never {
  throw error.command ? explained(error, error.command.name, error.command.args) : error;
}
