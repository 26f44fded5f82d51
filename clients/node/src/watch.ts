// A set's members, and then its changes, through resets, gaps and lost connections.
import { encode, type Data } from "./arguments.js";
import { call, isTransient, type Connection, type Driver } from "./driver.js";
import { NoFeedError, says } from "./errors.js";
import { FeedReader, type FeedEntry } from "./feed.js";
import { date, fields } from "./replies.js";
import { pause, within } from "./time.js";
import type { Change, Member } from "./types.js";

const RETRY_MS = 250;
/** Long enough for a large snapshot. */
const STEP_TIMEOUT_MS = 60_000;

export interface WatchOptions {
  /** By default the name comes from EXPSET.RULE. */
  feed?: Data;
  /** Hears of each failure that the watch will retry. */
  onRetry?: (error: unknown) => void;
}

/** A Map compares Buffers by identity, and UTF-8 would merge members that are not text. */
const idOf = (member: Buffer) => member.toString("latin1");

/** Iterate it once, with `for await`. Leaving the loop closes it. */
export class Watch<T> implements AsyncIterable<Change<T>> {
  private readonly known = new Map<string, Member<Buffer>>();
  private readonly closed = new AbortController();
  private connection?: Connection;
  private reader?: FeedReader;
  private stage: "starting" | "ready" | "iterating" = "starting";

  private constructor(
    private readonly driver: Driver,
    private readonly text: (data: Buffer) => T,
    private readonly key: Buffer,
    private readonly feed: Buffer | undefined,
    private readonly options: Omit<WatchOptions, "feed">,
  ) {}

  static async start<T>(
    driver: Driver,
    text: (data: Buffer) => T,
    key: Buffer,
    feed: Buffer | undefined,
    options: Omit<WatchOptions, "feed">,
  ): Promise<Watch<T>> {
    encode(options, { onRetry: () => [] });
    const watch = new Watch(driver, text, key, feed, options);
    while (!watch.reader) {
      for (const change of await watch.advance()) watch.apply(change);
    }
    watch.stage = "ready";
    return watch;
  }

  /** Each member and its value: the snapshot, plus the changes handed out so far. */
  get members(): Member<T>[] {
    return Array.from(this.known.values(), (member) => this.decode(member));
  }

  /** Ends the iteration, and closes the watch's connection. */
  close(): void {
    this.closed.abort();
    this.disconnect();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Change<T>, void> {
    if (this.stage === "iterating") throw new Error("a watch can be iterated only once");
    this.stage = "iterating";
    try {
      while (!this.closed.signal.aborted) {
        for (const change of await this.advance()) {
          if (this.closed.signal.aborted) return;
          const event = this.apply(change);
          if (event) yield { ...change, ...this.decode(change), event };
        }
      }
    } finally {
      this.close();
    }
  }

  /** Takes one step: reads the feed, or takes a snapshot, or waits after a failure. */
  private async advance(): Promise<Change<Buffer>[]> {
    try {
      return await (this.reader ? this.read(this.reader) : this.resynchronize());
    } catch (error) {
      this.disconnect();
      if (!this.closed.signal.aborted) await this.recoverFrom(error);
      return [];
    }
  }

  private async read(reader: FeedReader): Promise<Change<Buffer>[]> {
    const entries = await reader.read();
    if (entries === null) this.reader = undefined;
    return entries?.map(toChange) ?? [];
  }

  private async resynchronize(): Promise<Change<Buffer>[]> {
    const feed = await this.step(this.findFeed());
    let connection = this.connection;
    if (!connection) {
      this.connection = connection = await this.step(this.driver.connectionFor(this.key));
      await this.step(connection.open());
    }
    const reader = new FeedReader(connection.send, this.key, feed);
    const snapshot = await this.step(reader.snapshot());
    this.reader = reader;
    return this.differenceFrom(snapshot.map(([member, value]) => ({ member, value })));
  }

  private async findFeed(): Promise<Buffer> {
    if (this.feed) return this.feed;
    const rule = await this.sendThroughClient("EXPSET.RULE");
    const feed = rule && fields(rule).feed;
    if (!feed) throw new NoFeedError(`no rule in expset.rules gives '${this.key}' a FEED`);
    return feed;
  }

  private async recoverFrom(error: unknown): Promise<void> {
    // A feed that is gone needs only a new snapshot, which fails if the name holds another type.
    const feedIsGone = says(error, /^(ERR no such key|WRONGTYPE)/);
    if (!feedIsGone && !isTransient(this.driver, error)) throw error;
    this.options.onRetry?.(error);
    try {
      // A write through the client makes it find the key's current primary.
      await this.step(this.sendThroughClient("EXPSET.SNAPSHOT", await this.step(this.findFeed())));
    } catch (failure) {
      if (this.closed.signal.aborted) return;
      // Before the first snapshot the address may be wrong, and waiting would hide that.
      if (this.stage === "starting" || !isTransient(this.driver, failure)) throw failure;
    }
    await pause(RETRY_MS, this.closed.signal);
  }

  private sendThroughClient(command: string, ...args: Buffer[]) {
    return call(this.driver.send, command, [this.key, ...args], { key: this.key });
  }

  private step<Result>(promise: Promise<Result>): Promise<Result> {
    return within(promise, STEP_TIMEOUT_MS, this.closed.signal);
  }

  private disconnect(): void {
    this.connection?.close();
    this.connection = this.reader = undefined;
  }

  private differenceFrom(snapshot: Member<Buffer>[]): Change<Buffer>[] {
    const current = new Set(snapshot.map(({ member }) => idOf(member)));
    const changes: Change<Buffer>[] = [];
    for (const [id, member] of this.known) {
      if (!current.has(id)) changes.push({ event: "left", ...member });
    }
    for (const now of snapshot) {
      const before = this.known.get(idOf(now.member));
      if (!before) changes.push({ event: "joined", ...now });
      else if (!sameValue(before, now)) changes.push({ event: "updated", ...now });
    }
    return changes;
  }

  /** Returns the event to report. Native writes are not in the feed, so that can be another. */
  private apply({ event, member, value }: Change<Buffer>): Change<T>["event"] | null {
    const id = idOf(member);
    if (event === "left") return this.known.delete(id) ? "left" : null;
    const wasKnown = this.known.has(id);
    this.known.set(id, { member, value });
    return wasKnown ? "updated" : "joined";
  }

  private decode({ member, value }: Member<Buffer>): Member<T> {
    return { member: this.text(member), value: value && this.text(value) };
  }
}

const sameValue = ({ value: a }: Member<Buffer>, { value: b }: Member<Buffer>) =>
  a && b ? a.equals(b) : a === b;

function toChange(entry: FeedEntry): Change<Buffer> {
  const event = String(entry.event);
  const change = { member: entry.member, value: entry.value ?? null, at: date(entry.at) };
  if (event === "joined" || event === "updated") return { event, ...change };
  return { event: "left", ...change, reason: event as Change<Buffer>["reason"] };
}
