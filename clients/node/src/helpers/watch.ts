// A set's members, and then its changes, through lost connections and failovers.
import { isDeepStrictEqual } from "node:util";
import {
  checkOptions,
  identity,
  timeoutMs,
  withPrefix,
  type Data,
  type Wire,
} from "../arguments.js";
import type { Inbox, Listener } from "../parts/inbox.js";
import { Retry } from "../parts/retry.js";
import type { Node } from "../parts/router.js";
import { date, rows, type Reply } from "../replies.js";
import { DEFAULT_TIMEOUT_MS, tell, type Context } from "../session.js";
import { now, type Duration } from "../time.js";
import type { Change, Member } from "../types.js";

/** A reader that is further behind than this gets the net effect of the changes. */
const MOST_BEHIND = 10_000;

export interface WatchOptions {
  /** How long to try for the first snapshot. */
  timeout?: Duration;
  /** Hears of each failure that the watch will retry. */
  onRetry?: (error: unknown) => void;
  /** Closes the watch, or cancels its start. */
  signal?: AbortSignal;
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
    const old = before.get(id);
    if (!old) yield [id, { event: "joined", ...member }];
    else if (!isDeepStrictEqual(old.value, member.value))
      yield [id, { event: "updated", ...member }];
  }
}

/** Iterate it once, with `for await`. Leaving the loop closes it. */
export class Watch<T> implements AsyncIterable<Change<T>> {
  private readonly key: Wire;
  private readonly retry: Retry;
  private readonly listener: Listener = {
    receive: (kind, fields) => this.receive(kind, fields),
    end: (error) => this.attempt?.fail(error),
  };
  private registered: { inbox: Inbox; name: string } | undefined;
  /** The latest WATCH, while it lasts. */
  private attempt: { fail(error: unknown): void; hasSnapshot: boolean } | undefined;
  private failure: unknown;
  private stage: "starting" | "open" | "failed" | "closed" = "starting";
  private isIterated = false;
  /** The set as the reader has seen it, and as the server has told it. */
  private seen: View<T> = new Map();
  private latest: View<T> = new Map();
  private steps: Step<T>[] = [];
  private taken = 0;
  private mostSteps = MOST_BEHIND;
  private wake = () => {};

  private constructor(
    private readonly context: Context,
    private readonly text: (data: Buffer) => T,
    private readonly givenKey: Data,
    { timeout = context.timeout, signal, onRetry }: WatchOptions,
  ) {
    this.key = withPrefix(context.session.driver.keyPrefix, givenKey);
    this.retry = new Retry(context.session, this.key, {
      deadline: now() + timeoutMs(timeout, DEFAULT_TIMEOUT_MS),
      signal,
      onFailure: (error) => ((this.failure = error), onRetry?.(error)),
    });
  }

  static async start<T>(
    context: Context,
    text: (data: Buffer) => T,
    key: Data,
    options: WatchOptions,
  ): Promise<Watch<T>> {
    checkOptions(options, ["timeout", "onRetry", "signal"]);
    const watch = new Watch(context, text, key, options);
    const following = watch.retry.run((node) => watch.follow(node));
    await new Promise<void>((resolve, reject) => {
      watch.wake = resolve;
      following.catch((error) => (reject(error), watch.finish(error)));
    });
    return watch;
  }

  /** Each member and its value: the snapshot, plus the changes handed out so far. */
  get members(): Member<T>[] {
    return Array.from(this.seen.values(), (member) => ({ ...member }));
  }

  /** Why `members` may be out of date, or null while the watch is sure to miss nothing. */
  get trouble(): Error | null {
    return (this.failure ?? null) as Error | null;
  }

  /** Ends the iteration. */
  close(): void {
    this.stage = "closed";
    this.retry.stop(undefined);
    this.unregister();
    this.wake();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Change<T>, void> {
    if (this.isIterated) throw new Error("a watch can be iterated only once");
    this.isIterated = true;
    try {
      while (this.stage !== "closed") {
        const step = this.steps[this.taken];
        if (step) {
          this.taken++;
          apply(this.seen, step);
          yield step[1];
          continue;
        }
        if (this.stage === "failed") throw this.failure;
        this.restart([]);
        await new Promise<void>((resolve) => (this.wake = resolve));
      }
    } finally {
      this.close();
    }
  }

  /** One try, which lasts for as long as the server keeps the watch. */
  private async follow(node: Node): Promise<void> {
    const { inbox, commands } = node;
    const name = await inbox.name;
    if (this.retry.hasEnded) return;
    if (this.registered?.inbox !== inbox) this.unregister();
    inbox.addWatch(this.key, this.listener);
    this.registered = { inbox, name };
    const error = await new Promise((fail) => {
      this.attempt = { fail, hasSnapshot: false };
      this.retry.write(commands, () => ["EXPSET.WATCH", this.key, name]).catch(fail);
    });
    this.attempt = undefined;
    inbox.check(error);
    throw error;
  }

  private receive(kind: string, [first, value, at]: Reply[]): void {
    const { attempt } = this;
    if (!attempt) return;
    if (kind === "ended") {
      this.context.session.router.refresh();
      attempt.fail(new this.context.session.driver.ReplyError(String(first)));
    } else if (kind === "snapshot") {
      attempt.hasSnapshot = true;
      this.replace(new Map(rows(first, 2).map((row) => [identity(row[0]), this.decode(row)])));
    } else if (attempt.hasSnapshot) {
      const isLeave = kind === "removed" || kind === "expired" || kind === "trimmed";
      if (!isLeave && kind !== "joined" && kind !== "updated") return;
      const what = isLeave
        ? ({ event: "left", reason: kind } as const)
        : ({ event: kind } as const);
      const step: Step<T> = [
        identity(first),
        { ...what, ...this.decode([first, value]), at: date(at) },
      ];
      apply(this.latest, step);
      this.steps.push(step);
    }
    if (this.steps.length - this.taken > this.mostSteps) {
      this.restart([...difference(this.seen, this.latest)]);
    } else if (this.taken > MOST_BEHIND) {
      this.restart(this.steps.slice(this.taken));
    }
    if (this.stage === "open") this.wake();
  }

  private replace(snapshot: View<T>): void {
    this.failure = undefined;
    this.retry.failures = 0;
    if (this.stage === "starting") {
      this.stage = "open";
      this.seen = new Map(snapshot);
      this.retry.giveUpAt(Infinity);
    } else {
      for (const step of difference(this.latest, snapshot)) this.steps.push(step);
      tell(this.context.observer, { kind: "snapshot", helper: "watch", key: this.givenKey });
    }
    this.latest = snapshot;
  }

  private restart(steps: Step<T>[]): void {
    [this.steps, this.taken, this.mostSteps] = [steps, 0, steps.length + MOST_BEHIND];
  }

  private finish(error: unknown): void {
    const isWanted = this.retry.options.signal?.aborted || this.context.session.isClosing;
    if (isWanted || this.stage === "closed") return this.close();
    [this.stage, this.failure] = ["failed", error];
    this.unregister();
    this.wake();
  }

  private unregister(): void {
    this.registered?.inbox.removeWatch(this.key, this.listener, this.registered.name);
    this.registered = this.attempt = undefined;
  }

  private decode([member, value]: Reply[]): Member<T> {
    return { member: this.text(member), value: value && this.text(value) };
  }
}
