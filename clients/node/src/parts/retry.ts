// Sends a command until it is answered, by the table in docs/packages.md.
import { setTimeout as sleep } from "node:timers/promises";
import type { Wire } from "../arguments.js";
import { ExpsetError, UnavailableError, closedError, isReply, says } from "../errors.js";
import type { Reply } from "../replies.js";
import type { Session } from "../session.js";
import { now, timerFor } from "../time.js";
import type { Connection, Request } from "./connection.js";
import type { Node } from "./router.js";

export const isNoPrimary = (error: unknown) => says(error, /^(READONLY|MASTERDOWN|UNBLOCKED)\b/);
export const isRedirection = (error: unknown) => says(error, /^(MOVED|CLUSTERDOWN)\b/);
export const isAsk = (error: unknown) => says(error, /^ASK\b/);
const isPassing = (error: unknown) =>
  says(
    error,
    /^(TRYAGAIN|LOADING|BUSY|OOM|NOREPLICAS|MISCONF|NOINBOX|ERR max number of clients)\b/,
  );
const RETRIED_REPLIES = [isNoPrimary, isRedirection, isAsk, isPassing];

/** The pause after that many failures in a row. */
export const pauseMs = (failures: number): number =>
  failures < 2 ? 0 : Math.min(20 * 2 ** (failures - 2), 500);

export interface RetryOptions {
  /** When to give up, by `now()`. */
  deadline: number;
  signal?: AbortSignal | undefined;
  patienceMs?: number;
  /** It gives something back, so closing the session lets it finish. */
  isCleanup?: boolean;
  onFailure?: (error: unknown) => void;
}

export class Retry {
  /** When the latest try was written. */
  sentAt = 0;
  /** The tries that were written and have no outcome, and so may have run, or may yet. */
  uncertain = 0;
  failures = 0;
  lastFailure: unknown;
  deadline = Infinity;
  hasEnded = false;
  result: Promise<Reply> | undefined;
  /** Ends it with that error, even if a try is in flight. */
  stop: (reason: unknown) => void = () => {};
  private timer: NodeJS.Timeout | undefined;

  constructor(
    readonly session: Session,
    readonly key: Wire,
    readonly options: RetryOptions,
  ) {}

  /** Repeats `attempt`, on whichever node has the key by then. Call it once. */
  run(attempt: (node: Node) => Promise<Reply>): Promise<Reply> {
    const { signal, deadline, isCleanup } = this.options;
    return (this.result = new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.session.isClosing && !isCleanup) throw closedError();
      const abort = () => this.stop(signal?.reason);
      const end = (settle: (outcome: unknown) => void) => (outcome: unknown) => {
        this.hasEnded = true;
        clearTimeout(this.timer);
        signal?.removeEventListener("abort", abort);
        this.session.retries.delete(this);
        settle(outcome);
      };
      this.stop = (reason) => {
        // A reply may have come, and still be on its way to the caller.
        if (!this.hasEnded && this.sentAt > 0) this.uncertain++;
        end(reject)(reason);
      };
      this.session.retries.add(this);
      signal?.addEventListener("abort", abort);
      this.giveUpAt(deadline);
      this.loop(attempt).then(end(resolve), end(reject));
    }));
  }

  /** Runs a plain command. `words` is called anew for each try, and undefined withdraws it. */
  send(words: Request["write"]): Promise<Reply> {
    return this.run((node) => this.write(node.commands(this.lastFailure), words));
  }

  giveUpAt(deadline: number): void {
    if (this.hasEnded) return;
    clearTimeout(this.timer);
    this.deadline = deadline;
    const giveUp = () => this.stop(new UnavailableError(this.key, this.lastFailure));
    this.timer = timerFor(deadline - now(), giveUp);
  }

  /** One try. */
  async write(connection: Connection, words: Request["write"]): Promise<Reply> {
    let written = 0;
    const write = () => {
      if (this.hasEnded) return undefined;
      [this.sentAt, written] = [now(), 1];
      this.uncertain++;
      return words();
    };
    try {
      return await connection.call(write, this.options.patienceMs);
    } finally {
      if (!connection.failure) this.uncertain -= written;
    }
  }

  private async loop(attempt: (node: Node) => Promise<Reply>): Promise<Reply> {
    const { router } = this.session;
    while (!this.hasEnded) {
      if (router.isClosed) throw closedError();
      try {
        return await attempt(router.node(router.slot(this.key)));
      } catch (error) {
        const isRefusal = isReply(error) && !RETRIED_REPLIES.some((is) => is(error));
        if (this.hasEnded || isRefusal || error instanceof ExpsetError) throw error;
        this.lastFailure = error;
        this.options.onFailure?.(error);
      }
      if (++this.failures > 1) await sleep(pauseMs(this.failures));
    }
  }
}
