// Sends a command until it is answered, by the table in docs/packages.md.
import { setTimeout as sleep } from "node:timers/promises";
import type { Wire } from "../arguments.js";
import type { Driver, Words } from "../driver.js";
import {
  ExpsetError,
  ModuleNotLoadedError,
  UnavailableError,
  closedError,
  explained,
  says,
} from "../errors.js";
import type { Reply } from "../replies.js";
import type { Session } from "../session.js";
import { now, timerFor, within } from "../time.js";
import { LONGEST_SILENCE_MS, SilenceError, type Connection } from "./connection.js";
import type { Node } from "./router.js";

export const isNoPrimary = (error: unknown) => says(error, /^(READONLY|MASTERDOWN|UNBLOCKED)\b/);
export const isRedirection = (error: unknown) => says(error, /^(MOVED|CLUSTERDOWN)\b/);
export const isAsk = (error: unknown) => says(error, /^ASK\b/);
const PASSING =
  /^(TRYAGAIN|LOADING|BUSY|OOM|NOREPLICAS|MISCONF|NOINBOX|ERR max number of clients)\b/;

function isRetried({ ReplyError }: Driver, error: unknown): boolean {
  if (!(error instanceof ReplyError)) return !(error instanceof ExpsetError);
  return isNoPrimary(error) || isRedirection(error) || isAsk(error) || says(error, PASSING);
}

/** The pause after that many failures in a row. */
export const pauseMs = (failures: number): number =>
  failures < 2 ? 0 : Math.min(20 * 2 ** (failures - 2), 500);

/** ASK is left to the user's client, which alone can reach a node that has no slot yet. */
export function followAsk(driver: Driver, key: Wire, words: Words, ms: number): Promise<Reply> {
  const late = () => Promise.reject(new SilenceError(`no reply to a redirection for ${ms} ms`));
  return within(driver.send(words, { key }), ms, late).catch((error) => {
    throw explained(error);
  });
}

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
  unanswered = 0;
  failures = 0;
  deadline = Infinity;
  hasEnded = false;
  result: Promise<Reply> | undefined;
  /** Ends it with that error, even if a try is in flight. */
  stop: (reason: unknown) => void = () => {};

  lastFailure: unknown;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    readonly session: Session,
    readonly key: Wire,
    readonly options: RetryOptions,
  ) {}

  get uncertain(): boolean {
    return this.unanswered > 0;
  }

  /** Repeats `attempt`, on whichever node has the key by then. Call it once. */
  run(attempt: (node: Node) => Promise<Reply>): Promise<Reply> {
    const { signal, deadline } = this.options;
    return (this.result = new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.session.isClosing && !this.options.isCleanup) throw closedError();
      const abort = () => this.stop(signal?.reason);
      const end = (settle: (outcome: unknown) => void) => (outcome: unknown) => {
        this.hasEnded = true;
        clearTimeout(this.timer);
        signal?.removeEventListener("abort", abort);
        this.session.retries.delete(this);
        settle(outcome);
      };
      this.stop = end(reject);
      this.session.retries.add(this);
      signal?.addEventListener("abort", abort);
      this.giveUpAt(deadline);
      this.loop(attempt).then(end(resolve), this.stop);
    }));
  }

  /** Runs a plain command. `words` is called anew for each try. */
  send(words: () => Words): Promise<Reply> {
    return this.run((node) => this.writeOrFollow(node, words));
  }

  giveUpAt(deadline: number): void {
    if (this.hasEnded || deadline === this.deadline) return;
    this.deadline = deadline;
    clearTimeout(this.timer);
    this.timer = timerFor(deadline - now(), () => {
      const cause = this.lastFailure ?? new SilenceError("no reply from the server");
      this.stop(unavailable(this.key, cause));
    });
  }

  /** One try. */
  write(connection: Connection, words: () => Words): Promise<Reply> {
    const { patienceMs = LONGEST_SILENCE_MS } = this.options;
    return this.track((write) => connection.call(write, patienceMs), words);
  }

  /** One try, which follows ASK. */
  writeOrFollow(node: Node, words: () => Words): Promise<Reply> {
    return this.write(node.commands, words).catch((error) => {
      if (!isAsk(error)) throw error;
      return this.follow(words);
    });
  }

  /** One try, on the node to which the key has just migrated. */
  follow(words: () => Words): Promise<Reply> {
    const { patienceMs = LONGEST_SILENCE_MS } = this.options;
    return this.track(async (write) => {
      const written = write();
      return written && followAsk(this.session.driver, this.key, written, patienceMs);
    }, words);
  }

  private async track(
    send: (write: () => Words | undefined) => Promise<Reply>,
    words: () => Words,
  ): Promise<Reply> {
    let written = 0;
    try {
      const reply = await send(() => {
        if (this.hasEnded) return undefined;
        this.sentAt = now();
        this.unanswered += written = 1;
        return words();
      });
      this.unanswered -= written;
      return reply;
    } catch (error) {
      // An error that closes the connection also reaches commands that it was no answer to.
      const isAnswer = error instanceof this.session.driver.ReplyError && !isNoPrimary(error);
      if (isAnswer || error instanceof ModuleNotLoadedError) this.unanswered -= written;
      throw error;
    }
  }

  private async loop(attempt: (node: Node) => Promise<Reply>): Promise<Reply> {
    const { router, driver } = this.session;
    const slot = router.slot(this.key);
    while (!this.hasEnded) {
      if (router.isClosed) throw closedError();
      try {
        return await attempt(router.node(slot));
      } catch (error) {
        if (this.hasEnded || !isRetried(driver, error)) throw error;
        this.lastFailure = error;
        this.options.onFailure?.(error);
      }
      if (++this.failures > 1) await sleep(pauseMs(this.failures));
    }
  }
}

export const unavailable = (key: Wire, cause: unknown) =>
  new UnavailableError(`the server for '${key}' could not be reached in time`, { cause });
