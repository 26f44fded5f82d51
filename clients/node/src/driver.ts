// What the package needs from a Redis client. redis.ts and ioredis.ts each supply it.
import { toWire, type Argument, type Data, type Wire } from "./arguments.js";
import { explained } from "./errors.js";
import type { Reply } from "./replies.js";

/** Where a cluster sends a command. */
export interface Route {
  key: Wire;
  readOnly?: boolean;
}

export type Send = (command: string, args: Wire[], route?: Route) => Promise<Reply>;

/** Where a key lives, whichever node serves it just now. Outside a cluster the slot is 0. */
export interface Home {
  slot: number;
  /** Undefined where the client cannot change its database. */
  database: number | undefined;
}

/**
 * One connection with the client's settings, except that it never times out, reconnects or
 * resends, and does not keep the process alive.
 */
export interface Connection {
  open(onLoss: (error: unknown) => void): Promise<unknown>;
  send: Send;
  close(): void;
}

/** The user's pipeline or transaction. */
export interface Queue {
  /** `onReply` may be called more than once. The last call counts. */
  add(
    command: string,
    args: Wire[],
    route: Route | undefined,
    onReply: (reply: Reply) => void,
  ): void;
  /** Throws if any command failed. */
  run(): Promise<unknown[]>;
}

export interface Driver {
  /** The user's client. */
  client: object;
  keyPrefix: Data;
  isCluster: boolean;
  /** Sends through the user's client, and adds no prefix. */
  send: Send;
  queueOn(batch: object, asPipeline: boolean): Queue;
  /** A sender for each node that holds keys, in a fixed order. */
  primaries(): Promise<Send[]>;
  /** Resolves once `nodeAt` can answer. Undefined if it can already. */
  discovery(): Promise<unknown> | undefined;
  /** A name for the slot's primary, as far as the client knows. */
  nodeAt(slot: number): string;
  /** Has the client look for the primaries again, since this one has failed or redirected. */
  rediscover(node: string): void;
  database(): number | undefined;
  connectionTo(home: Home): Promise<Connection>;
  isClosed(): boolean;
  /** Whether the client is known to have a working connection to every primary. */
  isConnected(): boolean;
  /** Whether the server sent the error. */
  isReply(error: unknown): boolean;
}

export const call = (
  send: Send,
  command: string,
  args: Argument[],
  route?: Route,
): Promise<Reply> =>
  send(command, args.map(toWire), route).catch((error) => {
    throw explained(error, command, args);
  });
