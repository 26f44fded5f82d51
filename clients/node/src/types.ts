// The commands' options and results. `T` is string, or Buffer for `expset.binary`.
import type { Data } from "./arguments.js";
import type { Duration } from "./time.js";

interface WriteOptions {
  nx?: boolean;
  xx?: boolean;
  value?: Data;
  holder?: Data;
  maxCard?: number;
  trim?: boolean;
}

export interface AddOptions extends WriteOptions {
  gt?: boolean;
  lt?: boolean;
}

export interface TouchOptions extends WriteOptions {
  /** An earlier sighting. */
  at?: Date;
}

export type Displacing<Options> = Omit<Options, "trim"> & { maxCard: number };

export interface Limit {
  limit: number;
  window: Duration;
}

export interface AcquireOptions {
  maxCard?: number;
  value?: Data;
  wait?: Duration;
}

export interface AllowOptions {
  cost?: number;
  weight?: number;
  peek?: boolean;
  force?: boolean;
  /** Names the call, so that a repeat is free and `settle` can correct it. */
  id?: Data;
}

/** One key's limits, and what a call counts there: a cost of 1 by default. */
export interface Budget {
  key: Data;
  limits: Limit | Limit[];
  cost?: number;
  weight?: number;
}

export interface MAllowOptions {
  id?: Data;
  peek?: boolean;
  force?: boolean;
  wait?: Duration;
}

export interface FeedPosition {
  feed: Data;
  epoch: number;
  id: string;
}

export interface ListOptions {
  rev?: boolean;
  within?: Duration;
  offset?: number;
  count?: number;
}

export interface EntryOptions extends ListOptions {
  withTtl?: boolean;
  withTime?: boolean;
  /** True by default. */
  withValues?: boolean;
}

export interface ScanOptions {
  /** From the previous page. */
  cursor?: string | null;
  match?: Data;
  count?: number;
}

/** Previews an ADOPT clause: DEADLINE, or else `window`. */
export interface InfoOptions {
  adopt?: "s" | "ms" | "us";
  window?: Duration;
  grace?: Duration;
}

/** A member, or a holder. What was not asked for is absent. */
export interface Entry<T> {
  member: T;
  value?: T | null;
  ttl?: { ms: number };
  /** The deadline, or in a window set when the member was last seen. */
  time?: Date;
}

export interface Member<T> {
  member: T;
  value: T | null;
}

/** One step of a scan. It can be empty before the end. */
export interface Page<Item> {
  /** What to pass to the next call, or null at the end. */
  cursor: string | null;
  items: Item[];
}

export interface Verdict {
  allowed: boolean;
  remaining: number;
  retryAfter: { ms: number };
  resetAfter: { ms: number };
}

/** One limit's window after a call. */
export interface Usage {
  used: number;
  retryAfter: { ms: number };
  /** Until its oldest call ages out. */
  nextAfter: { ms: number };
  /** Until its newest call ages out. */
  resetAfter: { ms: number };
}

export interface MVerdict {
  allowed: boolean;
  /** Infinite if the call can never pass. */
  retryAfter: { ms: number };
  /** One for each limit, in the order given. */
  limits: Usage[];
}

export interface Info {
  source: "header" | "rule" | "preview";
  kind: string;
  unit: "s" | "ms" | "us";
  window: { ms: number };
  live: number;
  expired: number;
  persistent: number;
  nextExpiry: { ms: number };
}

/** The names are the server's, so they include any key prefix. */
export interface Rule<T> {
  number: number;
  rule: T;
  stream: T | null;
  feed: T | null;
  links: T[];
}

export interface Snapshot<T> {
  /** The feed goes on after this entry. */
  id: string;
  members: Entry<T>[];
  /** For `feedCheck`, if `withEpoch` asked for it. */
  epoch?: number;
}

/** What a watch reports. One that a new snapshot revealed has no reason and no time. */
export interface Change<T> extends Member<T> {
  event: "joined" | "updated" | "left";
  reason?: "expired" | "removed" | "trimmed";
  at?: Date;
}

/** A call that waits on a key. What does not apply to its command is null. */
export interface Waiter<T> {
  command: "acquire" | "mallow";
  member: T | null;
  holder: T | null;
  value: T | null;
  maxCard: number | null;
  id: T | null;
  /** Its cost or weight on this key. */
  amount: number | null;
  waited: { ms: number };
  remaining: { ms: number };
}

/** What an inbox delivers. An Error is the one that the blocking call would have thrown. */
export type Message<T> = { key: T } & (
  | { kind: "snapshot"; members: Member<T>[] }
  | ({ kind: "joined" | "updated" | "removed" | "expired" | "trimmed"; at: Date } & Member<T>)
  | { kind: "ended"; error: Error }
  | { kind: "acquire"; member: T; holder: T; token: number | null | Error; waited: { ms: number } }
  | { kind: "mallow"; id: T; verdict: MVerdict | Error; waited: { ms: number } }
);
