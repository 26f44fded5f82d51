// A set's members, and then its changes, through lost connections and failovers.
import { isDeepStrictEqual } from "node:util";
import { checkOptions, identity, type Data } from "../arguments.js";
import type { Member } from "../commands/base.js";
import { Retry } from "../parts/retry.js";
import type { Node } from "../parts/router.js";
import { date, isChange, rows, type Reply } from "../replies.js";
import { tell, type CallOptions, type Context } from "../session.js";
import { now, timeoutMs } from "../time.js";

/** A reader that is further behind than this gets the net effect of the changes. */
const MOST_BEHIND = 10_000;

/** `signal` also closes the watch. `onRetry` hears of each failure that it will retry. */
export type WatchOptions = CallOptions & { onRetry?: (error: unknown) => void };

/** What a watch reports. One that a new snapshot revealed has no reason and no time. */
export interface Change<T> extends Member<T> {
  event: "joined" | "updated" | "left";
  reason?: "expired" | "removed" | "trimmed";
  at?: Date;
}

/** Members by their identity. */
type View<T> = Map<string, Member<T>>;
type Step<T> = [id: string, change: Change<T>];

function apply<T>(view: View<T>, [id, { event, member, value }]: Step<T>): void {
  if (event === "left") view.delete(id);
  else view.set(id, { member, value });
}

function* difference<T>(before: View<T>, after: View<T>): Generator<Step<T>> {
  for (const [id, member] of before) if (!after.has(id)) yield [id, { event: "left", ...member }];
  for (const [id, member] of after) {
    if (isDeepStrictEqual(before.get(id), member)) continue;
    yield [id, { event: before.has(id) ? "updated" : "joined", ...member }];
  }
}

/** Iterate it once, with `for await`. Leaving the loop closes it. */
export class Watch<T> implements AsyncIterable<Change<T>> {
  /** Why `members` may be out of date, or null while the watch is sure to miss nothing. */
  trouble: Error | null = null;
  private readonly retry: Retry;
  private unlisten: (() => void) | undefined;
  private stage: "starting" | "open" | "failed" | "closed" = "starting";
  private isIterated = false;
  /** The set as the reader has seen it, and as the server has told it. */
  private seen: View<T> = new Map();
  private latest: View<T> = new Map();
  /** What leads from one to the other, as a queue: the reader pops, and the server pushes. */
  private reading: Step<T>[] = [];
  private arriving: Step<T>[] = [];
  private wake = () => {};

  private constructor(
    private readonly context: Context,
    private readonly text: (data: Buffer) => T,
    private readonly key: Data,
    { timeout = context.timeout, signal, onRetry }: WatchOptions,
  ) {
    this.retry = new Retry(context.session, context.session.driver.prefixed(key), {
      deadline: now() + timeoutMs(timeout),
      signal,
      onFailure: (error) => ((this.trouble = error as Error), onRetry?.(error)),
    });
  }

  static start<T>(context: Context, text: (data: Buffer) => T, key: Data, options: WatchOptions) {
    return new Promise<Watch<T>>((resolve, reject) => {
      checkOptions(options, ["timeout", "onRetry", "signal"]);
      const watch = new Watch(context, text, key, options);
      watch.wake = () => resolve(watch);
      watch.retry
        .run((node) => watch.follow(node))
        .catch((error) => {
          reject(error);
          if (options.signal?.aborted || context.session.isClosing) watch.stage = "closed";
          if (watch.stage !== "closed") [watch.stage, watch.trouble] = ["failed", error];
          watch.unlisten?.();
          watch.wake();
        });
    });
  }

  /** Each member and its value: the snapshot, plus the changes handed out so far. */
  get members(): Member<T>[] {
    return Array.from(this.seen.values(), (member) => ({ ...member }));
  }

  /** Ends the iteration. */
  close(): void {
    this.stage = "closed";
    this.retry.stop(undefined);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Change<T>, void> {
    if (this.isIterated) throw new Error("a watch can be iterated only once");
    this.isIterated = true;
    try {
      while (this.stage !== "closed") {
        if (this.reading.length === 0) this.reading = this.arriving.splice(0).toReversed();
        const step = this.reading.pop();
        if (step) yield (apply(this.seen, step), step[1]);
        else if (this.stage === "failed") throw this.trouble;
        else await new Promise<void>((resolve) => (this.wake = resolve));
      }
    } finally {
      this.close();
    }
  }

  /** One try, which lasts for as long as the server keeps the watch. */
  private async follow(node: Node): Promise<void> {
    const { retry } = this;
    const [inbox, commands] = [node.inbox(), node.commands()];
    const name = await inbox.name;
    if (retry.hasEnded) return;
    let hasSnapshot = false;
    await new Promise((_, end) => {
      const receive = (kind: string, fields: Reply[]) => {
        if (kind === "ended") return end(new node.router.driver.ReplyError(String(fields[0])));
        hasSnapshot ||= kind === "snapshot";
        if (hasSnapshot) this.receive(kind, fields);
      };
      this.unlisten = inbox.listen([retry.key], { receive, end });
      const reply = retry.write(commands, () => ["EXPSET.WATCH", retry.key, name]);
      reply.catch((error) => (inbox.check(error), end(error)));
    }).finally(() => this.unlisten?.());
  }

  private receive(kind: string, fields: Reply[]): void {
    const decode = ([member, value]: Reply[]) => ({
      member: this.text(member),
      value: value && this.text(value),
    });
    if (kind === "snapshot") {
      this.replace(new Map(rows(fields[0], 2).map((row) => [identity(row[0]), decode(row)])));
    } else if (isChange(kind)) {
      const stays = kind === "joined" || kind === "updated";
      const what = stays ? { event: kind } : { event: "left" as const, reason: kind };
      const step: Step<T> = [
        identity(fields[0]),
        { ...what, ...decode(fields), at: date(fields[2]) },
      ];
      apply(this.latest, step);
      this.arriving.push(step);
    }
    if (this.arriving.length > MOST_BEHIND) {
      [this.reading, this.arriving] = [[...difference(this.seen, this.latest)].toReversed(), []];
    }
    this.wake();
  }

  private replace(snapshot: View<T>): void {
    [this.trouble, this.retry.failures] = [null, 0];
    if (this.stage === "starting") {
      [this.stage, this.seen] = ["open", new Map(snapshot)];
      this.retry.giveUpAt(Infinity);
    } else {
      for (const step of difference(this.latest, snapshot)) this.arriving.push(step);
      tell(this.context.observer, { kind: "snapshot", helper: "watch", key: this.key });
    }
    this.latest = snapshot;
  }
}
