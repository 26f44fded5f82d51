// What the package needs from a Redis client. redis.ts and ioredis.ts each supply it.
import { toWire, type Argument, type Data, type Wire } from "./arguments.js";
import { explained } from "./errors.js";
import type { Reply } from "./replies.js";

/** A command's name, and then its arguments. */
export type Words = [string, ...Wire[]];

/** Where a cluster sends a command. */
export interface Route {
  key: Wire;
  readOnly?: boolean;
}

export type Send = (words: Words, route?: Route) => Promise<Reply>;

/** A copy of the client that never times out, reconnects or resends. */
export interface Socket {
  open(onLoss: (error: unknown) => void): Promise<unknown>;
  send(words: Words, onReply: (reply: Reply) => void, onError: (error: unknown) => void): void;
  close(): void;
}

/** The user's pipeline or transaction. */
export interface Queue {
  /** `onReply` may be called more than once. The last call counts. */
  add(words: Words, route: Route | undefined, onReply: (reply: Reply) => void): void;
  /** Throws if any command failed. */
  run(): Promise<unknown[]>;
}

/** The part that differs between one server, Sentinel and a cluster. */
export interface Topology {
  /** Sends through the user's client, and adds no prefix. */
  send: Send;
  /** A sender for each primary of a cluster, in a fixed order. */
  primaries?(): Promise<Send[]>;
  /** The address of the slot's primary, as far as the client knows. */
  nodeAt(slot: number): string | undefined;
  /** Has a cluster's client read the slots again. */
  refresh?(): Promise<unknown>;
  /** The database that the client is in, where `select` can change it. Undefined if unknown. */
  database?(): number | undefined;
  socketTo(node: string, database?: number): Promise<Socket>;
}

export interface Driver extends Topology {
  /** The user's client. */
  client: object;
  /** Adds the client's key prefix. */
  prefixed(key: Data): Wire;
  isCluster: boolean;
  /** The class of the errors that the server sends. */
  ReplyError: new (message: string) => Error;
  queueOn(batch: object, asPipeline: boolean): Queue;
  isClosed(): boolean;
}

export const call = (send: Send, name: string, args: Argument[], route?: Route): Promise<Reply> =>
  send([name, ...args.map(toWire)], route).catch((error) => {
    throw explained(error);
  });

export function checkVersion({ name, version }: { name: string; version: string }): void {
  if (parseInt(version) < 5) throw new Error(`expset needs ${name} 5 or later, not ${version}`);
}
