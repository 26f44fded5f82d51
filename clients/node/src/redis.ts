// expset on node-redis.
import {
  ErrorReply,
  RESP_TYPES,
  type RedisClientType,
  type RedisClusterType,
  type RedisSentinelType,
} from "redis";
import type { Connection, Driver, Send } from "./driver.js";
import { Expset } from "./expset.js";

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

/** expset's commands on what `createClient`, `createCluster` or `createSentinel` returned. */
export function createExpset(nodeRedis: NodeRedisClient): Expset<string> {
  if (typeof nodeRedis?.duplicate !== "function" || !("isOpen" in nodeRedis)) {
    throw new TypeError('expected a node-redis client: for ioredis, import "expset/ioredis"');
  }
  const client = nodeRedis as AnyClient;
  const driver: Driver = {
    keyPrefix: client._keyPrefix ?? "",
    isClosed: () => !client.isOpen,
    isReply: (error) => error instanceof ErrorReply,
    ...routing(client),
  };
  return new Expset(driver, String);
}

function routing(client: AnyClient): Pick<Driver, "send" | "primaries" | "connectionFor"> {
  if ("masters" in client) {
    return {
      send: (command, args, route) =>
        client.sendCommand(route?.key, route?.readOnly, [command, ...args], RAW),
      primaries: async () =>
        client.masters
          .toSorted((a, b) => a.address.localeCompare(b.address))
          .map(
            (node) => async (command, args) => sender(await client.nodeClient(node))(command, args),
          ),
      connectionFor: async (key) => copyOf(await client.getNodeClientForKey(key)),
    };
  }
  if ("getMasterNode" in client) {
    const send: Send = (command, args, route) =>
      client.sendCommand(route?.readOnly, [command, ...args], RAW);
    return {
      send,
      primaries: async () => [send],
      connectionFor: () =>
        client._execute(false, async (primary) => copyOf(primary as unknown as Client)),
    };
  }
  const send = sender(client);
  return { send, primaries: async () => [send], connectionFor: async () => copyOf(client) };
}

const sender =
  (client: Client): Send =>
  (command, args) =>
    client.sendCommand([command, ...args], RAW);

function copyOf(client: Client): Connection {
  const copy = client.duplicate({
    socket: { ...client.options.socket, reconnectStrategy: false },
    clientSideCache: undefined,
  });
  // Its commands fail with the same errors.
  copy.on("error", () => {});
  return {
    open: () => copy.connect(),
    send: sender(copy),
    close: () => void (copy.isOpen && copy.destroy()),
  };
}
