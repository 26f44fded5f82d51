// What the package needs from a Redis client. redis.ts and ioredis.ts each supply it.
import { toBuffer, type Argument, type Data } from "./arguments.js";
import { ExpsetError, explainingMissingModule, says } from "./errors.js";
import type { Reply } from "./replies.js";

/** Where a cluster sends a command. */
export interface Route {
  key: Buffer;
  readOnly?: boolean;
}

export type Send = (command: string, args: Buffer[], route?: Route) => Promise<Reply>;

/** One connection that reports its loss, where a client would reconnect and say nothing. */
export interface Connection {
  open(): Promise<unknown>;
  send: Send;
  close(): void;
}

export interface Driver {
  keyPrefix: Data;
  /** Sends through the user's client, and adds no prefix. */
  send: Send;
  /** A sender for each node that holds keys, in a fixed order. */
  primaries(): Promise<Send[]>;
  /** A new connection to the key's primary, with the client's settings. */
  connectionFor(key: Buffer): Promise<Connection>;
  isClosed(): boolean;
  /** Whether the server sent the error. */
  isReply(error: unknown): boolean;
}

export const call = (send: Send, command: string, args: Argument[], route?: Route) =>
  explainingMissingModule(command, send(command, args.map(toBuffer), route));

const TRANSIENT_REPLIES =
  /^(MOVED|ASK|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|READONLY|LOADING|UNBLOCKED|BUSY|OOM|NOREPLICAS) /;

/** Whether a restart, a failover or a slot migration explains the error. */
export function isTransient(driver: Driver, error: unknown): boolean {
  if (driver.isClosed() || error instanceof ExpsetError || error instanceof TypeError) return false;
  return !driver.isReply(error) || says(error, TRANSIENT_REPLIES);
}
