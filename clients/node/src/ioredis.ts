// expset on ioredis.
import { Command, type Cluster, type Redis } from "ioredis";
import type { Connection, Driver, Route, Send } from "./driver.js";
import { Expset } from "./expset.js";

export * from "./index.js";

type Client = Redis<any> | Cluster<any>;

/** expset's commands on a `Redis` or a `Cluster`. */
export function createExpset(client: Client): Expset<string> {
  if (typeof client?.isCluster !== "boolean" || typeof client.duplicate !== "function") {
    throw new TypeError('expected an ioredis client: for node-redis, import "expset/redis"');
  }
  const driver: Driver = {
    keyPrefix: client.options.keyPrefix ?? "",
    send: sender(client),
    primaries: async () => (await primaries(client)).map(sender),
    connectionFor: async (key) => copyOf(await primaryFor(client, key)),
    isClosed: () => client.status === "end",
    isReply: (error) => error instanceof Error && error.name === "ReplyError",
  };
  return new Expset(driver, String);
}

/** ioredis finds keys by a built-in table, and would send any other command to a random node. */
function routedCommand(name: string, args: Buffer[], route?: Route): Command {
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

async function primaries(client: Client): Promise<Redis<any>[]> {
  if (!isCluster(client)) return [client];
  // Any command waits until the client knows its nodes.
  if (client.status !== "ready") await client.ping();
  return client.nodes("master").toSorted((a, b) => addressOf(a).localeCompare(addressOf(b)));
}

async function primaryFor(client: Client, key: Buffer): Promise<Redis<any>> {
  if (!isCluster(client)) return client;
  const nodes = await primaries(client);
  const slot = routedCommand("", [], { key }).getSlot();
  const primary = nodes.find((node) => addressOf(node) === client.slots[slot ?? 0]?.[0]);
  if (!primary) throw new Error(`no known primary serves slot ${slot}`);
  return primary;
}

function copyOf(client: Redis<any>): Connection {
  const copy = client.duplicate({
    lazyConnect: true,
    retryStrategy: null,
    reconnectOnError: null,
    // The watch has time limits of its own, which allow for a blocked read.
    commandTimeout: undefined,
    socketTimeout: undefined,
  });
  // Its commands fail too.
  copy.on("error", () => {});
  return { open: () => copy.connect(), send: sender(copy), close: () => copy.disconnect() };
}
