// One holder's claim on a member: renews it, knows whether it still stands, and gives it up.
import type { Data, Wire } from "../arguments.js";
import type { Words } from "../driver.js";
import { HoldLostError, UnavailableError, closedError, says, warn } from "../errors.js";
import { LONGEST_SILENCE_MS, type Request } from "../parts/connection.js";
import type { Renewable } from "../parts/renewer.js";
import { Retry, followAsk, isAsk, pauseMs, type RetryOptions } from "../parts/retry.js";
import { isOne, type Reply } from "../replies.js";
import { tell, type Context, type ObservedEvent } from "../session.js";
import { now, within } from "../time.js";

/** The server rounds its clock down to the ms, and so may a ttl be. */
const ROUNDING_MS = 2;
const SHORTEST_SILENCE_MS = 250;
const RETRY_GRID_MS = 10;
/** The key is no longer a set that the member could be in. */
const GONE = /^(WRONGTYPE|ERR this key is)/;

export interface Terms {
  helper: "hold" | "lock" | "semaphore";
  /** The key as the caller named it, without the client's prefix. */
  givenKey: Data;
  key: Wire;
  member: Wire;
  holder: Wire;
  value: Wire | undefined;
  maxCard: number | undefined;
  rejoin: boolean;
  ttlMs: number;
  lingerMs: number;
  atLeastMs: number;
  atMostMs: number;
  timeoutMs: number;
}

export class Claim implements Renewable, Request {
  due = 0;
  readonly patienceMs: number;
  loss: HoldLostError | undefined;
  onLoss: ((loss: HoldLostError) => void) | undefined;

  private readonly slot: number;
  private running = false;
  /** Counted from before a write was sent, so it is never later than the server's. 0 once lost. */
  private deadline = 0;
  private grantedAt = Infinity;
  private takenUntil = 0;
  private renewal: "renewing" | "rejoining" | undefined;
  private sentAt = 0;
  private failures = 0;
  private lastError: unknown;

  constructor(
    readonly context: Context,
    readonly terms: Terms,
  ) {
    this.slot = context.session.router.slot(terms.key);
    this.patienceMs = Math.min(Math.max(terms.ttlMs / 4, SHORTEST_SILENCE_MS), LONGEST_SILENCE_MS);
  }

  get subject(): string {
    return `'${this.terms.member}' in '${this.terms.key}'`;
  }

  tell(kind: ObservedEvent["kind"], details: Partial<ObservedEvent>): void {
    const { helper, givenKey: key, member } = this.terms;
    tell(this.context.observer, { kind, helper, key, member, ...details });
  }

  retry(options: RetryOptions): Retry {
    const { patienceMs } = this;
    return new Retry(this.context.session, this.terms.key, { patienceMs, ...options });
  }

  /** The ttl to send: no further than `atMost`, and at least as far as `atLeast`. */
  ttlToSend(): number {
    const { ttlMs, atLeastMs, atMostMs } = this.terms;
    if (this.grantedAt === Infinity) return Math.max(Math.min(ttlMs, atMostMs), atLeastMs);
    if (atLeastMs === 0 && atMostMs === Infinity) return ttlMs;
    const time = now();
    const capped = Math.min(ttlMs, this.grantedAt + atMostMs - time);
    return Math.ceil(Math.max(capped, this.takenUntil - time, 1));
  }

  /** The ADD that makes it a holder. */
  joining(): Words {
    const { key, member, ttlMs, holder, value, maxCard } = this.terms;
    const words: Words = ["EXPSET.ADD", key, member, `${ttlMs / 1000}`, "HOLDER", holder];
    if (maxCard !== undefined) words.push("MAXCARD", `${maxCard}`);
    if (value !== undefined) words.push("VALUE", value);
    return words;
  }

  /** Without a condition, ADD replies 0 for a member that has other holders. */
  hasJoined(reply: Reply): boolean {
    return this.terms.maxCard === undefined || isOne(reply);
  }

  /** The ADD that passes only while it is a holder. */
  renewing(ttlMs = this.ttlToSend()): Words {
    const { key, member, holder } = this.terms;
    return ["EXPSET.ADD", key, member, `${ttlMs / 1000}`, "XX", "HOLDER", holder];
  }

  /** `atMost` counts from `time`, which is no later than the grant, and `atLeast` from now. */
  granted(time: number): void {
    this.grantedAt = time;
    this.takenUntil = now() + this.terms.atLeastMs;
  }

  /** When a write that was sent at that time stops being sure. */
  expiry(sentAt: number): number {
    const { ttlMs, atMostMs } = this.terms;
    return Math.min(sentAt + ttlMs, this.grantedAt + atMostMs) - ROUNDING_MS;
  }

  start(sentAt: number): void {
    this.running = true;
    this.context.session.holds.add(this);
    this.deadline = this.expiry(sentAt);
    this.sleepAfter(sentAt);
  }

  /** Reads the clock, so the answer is right even if timers have had no chance to run. */
  isHeld(time = now()): boolean {
    if (this.running && time >= this.deadline) this.lose(this.lastError);
    return this.running && this.deadline > 0;
  }

  wake(time: number): void {
    const { router } = this.context.session;
    if (router.isClosed) return this.lose(closedError(), true);
    if (!this.running || (!this.isHeld(time) && this.loss)) return;
    this.sleepAfter(time);
    if (this.renewal) return;
    this.renewal = "renewing";
    router.node(this.slot).commands.send(this, true);
  }

  /** The connection calls this to write the renewal. */
  write(): Words | undefined {
    if (!this.running || this.loss) return undefined;
    this.sentAt = now();
    if (this.deadline > 0) return this.renewing();
    this.renewal = "rejoining";
    return this.joining();
  }

  /** The connection calls this with the renewal's outcome. */
  answer(error: unknown, reply?: Reply): void {
    const words = error && isAsk(error) ? this.write() : undefined;
    if (!words) return this.renewed(error, reply);
    followAsk(this.context.session.driver, this.terms.key, words, this.patienceMs).then(
      (redirected) => this.renewed(undefined, redirected),
      (failure) => this.renewed(failure),
    );
  }

  async setValue(value: Wire): Promise<void> {
    const { terms } = this;
    if (!this.isHeld() && (this.loss || !this.running)) throw this.loss ?? this.lossFrom();
    const previous = terms.value;
    terms.value = value;
    // Each try carries the latest value, so that it cannot undo a later call.
    const words = (): Words => {
      if (this.running && terms.rejoin) return this.joining();
      const ttlMs = this.running ? this.ttlToSend() : this.stayMs() || 1;
      return [...this.renewing(ttlMs), "VALUE", terms.value ?? value];
    };
    try {
      const reply = await this.retry({ deadline: now() + terms.timeoutMs }).send(words);
      if (this.running && !terms.rejoin && !isOne(reply)) this.lose();
    } catch (error) {
      if (terms.value === value) terms.value = previous;
      throw error;
    }
    if (this.loss) throw this.loss;
  }

  /** Stops renewing and tells the server. Afterwards `loss` says if it had been lost. */
  async leave(): Promise<void> {
    if (!this.running) return;
    const { session } = this.context;
    const mayStay = this.isHeld();
    this.running = false;
    session.renewer.remove(this);
    session.holds.delete(this);
    const stayMs = Math.min(this.terms.timeoutMs, this.terms.ttlMs * 0.75);
    try {
      if (!(await within(this.release(mayStay), stayMs, () => true))) this.lose();
    } catch (error) {
      if (says(error, GONE)) this.lose(error);
      else if (!(error instanceof UnavailableError || session.router.isClosed)) {
        warn(`${this.subject} could not be released`, error);
      }
    }
  }

  /** The session is closing, while the block still runs. */
  abandon(): void {
    void this.leave();
    this.lose(closedError(), true);
  }

  /** False if the server says that the holder was not live. */
  async release(mayStay = false): Promise<boolean> {
    const { key, member, holder, ttlMs, atLeastMs } = this.terms;
    const retry = this.retry({ deadline: now() + Math.max(ttlMs, atLeastMs), isCleanup: true });
    let stayMs = 0;
    const reply = await retry.send(() => {
      stayMs = mayStay ? this.stayMs() : 0;
      return stayMs > 0 ? this.renewing(stayMs) : ["EXPSET.RELEASE", key, member, holder];
    });
    // A try whose reply was lost may be why the holder is gone.
    return (stayMs > 0 ? isOne(reply) : Number(reply) >= 0) || retry.uncertain;
  }

  /** How long the member is to stay after the block. */
  private stayMs(): number {
    return Math.ceil(Math.max(this.terms.lingerMs, this.takenUntil - now()));
  }

  private renewed(error: unknown, reply?: Reply): void {
    const wasRejoining = this.renewal === "rejoining";
    this.renewal = undefined;
    const time = now();
    if (!this.running || (!this.isHeld(time) && this.loss)) return;
    if (!error && (wasRejoining ? this.hasJoined(reply) : isOne(reply))) {
      this.deadline = this.expiry(this.sentAt);
      this.failures = 0;
      this.lastError = undefined;
      return;
    }
    this.lastError = error;
    if (!error || says(error, GONE)) this.lose(error);
    if (this.loss) return;
    const pause = Math.min(pauseMs(++this.failures), this.terms.ttlMs / 10);
    this.sleepUntil(Math.ceil((time + pause) / RETRY_GRID_MS) * RETRY_GRID_MS);
  }

  /** On a grid, so that holds that are due at about the same time are renewed together. */
  private sleepAfter(time: number): void {
    const grid = Math.min(this.terms.ttlMs / 30, 100);
    this.sleepUntil(Math.floor((time + this.terms.ttlMs / 3) / grid) * grid);
  }

  private sleepUntil(time: number): void {
    this.context.session.renewer.add(this, Math.min(time, Math.ceil(this.deadline) || Infinity));
  }

  private lossFrom(cause?: unknown): HoldLostError {
    return new HoldLostError(`the hold on ${this.subject} was lost`, { cause });
  }

  private lose(cause?: unknown, forGood = !this.terms.rejoin): void {
    const isNews = this.deadline > 0;
    this.deadline = 0;
    if (forGood && !this.loss) {
      this.loss = this.lossFrom(cause);
      this.context.session.renewer.remove(this);
      this.onLoss?.(this.loss);
    }
    if (!isNews) return;
    warn(`the hold on ${this.subject} was lost`, cause);
    this.tell("lost", { error: cause });
  }
}
