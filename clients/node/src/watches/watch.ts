// A set's members, and then its changes, through resets, gaps and lost connections.
import { isUtf8 } from "node:buffer";
import { checkOptions, identity, type Data, type Wire } from "../arguments.js";
import type { Driver, Home } from "../driver.js";
import { NoFeedError, says } from "../errors.js";
import { fields, rows } from "../replies.js";
import { sessionOf } from "../session.js";
import { homeOf } from "../session/home.js";
import { SILENCE_MS, type Link } from "../session/link.js";
import { GIVE_UP_MS, isOutage, isTransient } from "../session/resend.js";
import { NoReplyError, pause, within } from "../time.js";
import type { Change, Member } from "../types.js";
import type { Reader } from "./reader.js";
import type { Readers } from "./readers.js";
import { Gap, Subscription } from "./subscription.js";

const FIRST_PAUSE_MS = 25;
const LONGEST_PAUSE_MS = 1000;
const LONGEST_SNAPSHOT_MS = 80_000;

export interface WatchOptions {
  /** By default the name comes from EXPSET.RULE. */
  feed?: Data;
  /** Hears of each failure that the watch will retry. */
  onRetry?: (error: unknown) => void;
  /** Closes the watch, or cancels its start. */
  signal?: AbortSignal;
}

/** Iterate it once, with `for await`. Leaving the loop closes it. */
export class Watch<T> implements AsyncIterable<Change<T>> {
  private readonly known = new Map<string, Member<Buffer>>();
  private readonly closed = new AbortController();
  private readonly readers: Readers;
  private reader: Reader | undefined;
  private subscription: Subscription | undefined;
  private stage: "starting" | "ready" | "iterating" = "starting";
  private readonly startedAt = performance.now();
  private failure: unknown;
  private pauseMs = 0;
  /** It grows after each timeout, since a large set may need longer. */
  private snapshotLimitMs = SILENCE_MS;

  private constructor(
    private readonly driver: Driver,
    private readonly text: (data: Buffer) => T,
    private readonly key: Wire,
    private readonly home: Home,
    private readonly feed: Wire | undefined,
    private readonly options: Omit<WatchOptions, "feed">,
  ) {
    this.readers = sessionOf(driver).readers;
    options.signal?.addEventListener("abort", () => this.close(), { signal: this.closed.signal });
  }

  static async start<T>(
    driver: Driver,
    text: (data: Buffer) => T,
    key: Wire,
    feed: Wire | undefined,
    options: Omit<WatchOptions, "feed">,
  ): Promise<Watch<T>> {
    checkOptions(options, ["onRetry", "signal"]);
    const home = await homeOf(driver, key, options.signal);
    const watch = new Watch(driver, text, key, home, feed, options);
    try {
      do {
        for (const change of await watch.advance()) watch.apply(change);
        options.signal?.throwIfAborted();
      } while (!watch.subscription);
    } catch (error) {
      watch.close();
      throw error;
    }
    watch.stage = "ready";
    return watch;
  }

  /** Each member and its value: the snapshot, plus the changes handed out so far. */
  get members(): Member<T>[] {
    return Array.from(this.known.values(), (member) => this.decode(member));
  }

  /** Why `members` may be out of date, or null while the watch is sure to miss nothing. */
  get trouble(): Error | null {
    if (this.failure || this.closed.signal.aborted) return (this.failure ?? null) as Error | null;
    return (this.subscription?.ended ?? this.reader?.link.failure ?? null) as Error | null;
  }

  /** Ends the iteration. The last watch to close takes the shared connections with it. */
  close(): void {
    this.closed.abort();
    this.unsubscribe();
    if (this.reader) this.readers.leave(this.reader);
    this.reader = undefined;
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

  /** Takes one step: waits for the feed, or takes a snapshot, or rests after a failure. */
  private async advance(): Promise<Change<Buffer>[]> {
    const { subscription } = this;
    try {
      if (!subscription) return await this.resynchronize();
      if (!subscription.active && !subscription.ended) this.reader!.follow(subscription);
      return await subscription.take();
    } catch (error) {
      if (subscription?.checked) this.pauseMs = 0;
      this.unsubscribe();
      if (!this.closed.signal.aborted) await this.recoverFrom(error);
      return [];
    }
  }

  private async resynchronize(): Promise<Change<Buffer>[]> {
    const previous = this.reader;
    this.reader = this.readers.join(this.home);
    if (previous) this.readers.leave(previous);
    // A snapshot is of no use until there is a connection to follow it on.
    const { reader } = this;
    await this.step(reader.link.ready);
    if (reader.isStale) throw reader.link.failure ?? new Gap();
    const link = this.readers.links.to(this.home);
    const feed = this.feed ?? (await this.findFeed(link));
    const args = [this.key, feed, "WITHVALUES", "WITHEPOCH"];
    const snapshot = link.send("EXPSET.SNAPSHOT", args, this.snapshotLimitMs);
    const [id, members, epoch] = await this.step(snapshot).catch((error) => {
      if (error instanceof NoReplyError)
        this.snapshotLimitMs = Math.min(this.snapshotLimitMs * 2, LONGEST_SNAPSHOT_MS);
      throw error;
    });
    const position = { feed, name: identity(feed), epoch: String(epoch), id: String(id) };
    this.subscription = new Subscription(identity(this.key), position);
    this.failure = undefined;
    return this.differenceFrom(rows(members, 2).map(([member, value]) => ({ member, value })));
  }

  private async findFeed(link: Link): Promise<Wire> {
    const rule = await this.step(link.send("EXPSET.RULE", [this.key]));
    const feed: Buffer | null = rule && fields(rule).feed;
    if (!feed) throw new NoFeedError(`no rule in expset.rules gives '${this.key}' a FEED`);
    return isUtf8(feed) ? String(feed) : feed;
  }

  private async recoverFrom(error: unknown): Promise<void> {
    this.failure = error;
    if (!(error instanceof Gap)) {
      if (this.driver.isClosed())
        throw (this.failure = new Error("the client is closed", { cause: error }));
      if (!this.isWorthRetrying(error)) throw error;
      this.options.onRetry?.(error);
    }
    if (this.pauseMs > 0) await pause(this.pauseMs, this.closed.signal);
    this.pauseMs = Math.min(Math.max(this.pauseMs * 2, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
  }

  private isWorthRetrying(error: unknown): boolean {
    if (this.stage !== "starting") return isOutage(this.driver, error);
    if (says(error, /^(MOVED|ASK|TRYAGAIN) /)) return true;
    // Before the first snapshot the address or a setting may be wrong, and waiting would hide that.
    const isEarly = performance.now() - this.startedAt < GIVE_UP_MS;
    return isEarly && isTransient(this.driver, error) && !says(error, /^ERR max number/);
  }

  private step<Result>(promise: Promise<Result>): Promise<Result> {
    return within(promise, Infinity, this.closed.signal);
  }

  private unsubscribe(): void {
    if (!this.subscription) return;
    this.reader?.unfollow(this.subscription);
    this.subscription.end(new Gap());
    this.subscription = undefined;
  }

  private differenceFrom(snapshot: Member<Buffer>[]): Change<Buffer>[] {
    const current = new Set(snapshot.map(({ member }) => identity(member)));
    const changes: Change<Buffer>[] = [];
    for (const [id, member] of this.known) {
      if (!current.has(id)) changes.push({ event: "left", ...member });
    }
    for (const now of snapshot) {
      const before = this.known.get(identity(now.member));
      if (!before) changes.push({ event: "joined", ...now });
      else if (!sameValue(before, now)) changes.push({ event: "updated", ...now });
    }
    return changes;
  }

  /** Returns the event to report. Native writes are not in the feed, so that can be another. */
  private apply({ event, member, value }: Change<Buffer>): Change<T>["event"] | null {
    const id = identity(member);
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
