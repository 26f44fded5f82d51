// One holder's claim on a member: renews it, knows whether it still stands, and gives it up.
import type { Wire } from "../arguments.js";
import type { Words } from "../driver.js";
import { HoldLostError, UnavailableError, closedError, says, warn } from "../errors.js";
import { LONGEST_SILENCE_MS, type Request } from "../parts/connection.js";
import type { Renewable } from "../parts/renewer.js";
import { Retry, pauseMs, type RetryOptions } from "../parts/retry.js";
import { isOne, type Reply } from "../replies.js";
import { tell, type Context, type ObservedEvent } from "../session.js";
import { now, within } from "../time.js";
import type { Terms } from "./hold.js";

/** The server rounds its clock down to the ms, and may round a ttl down too. */
const ROUNDING_MS = 2;
const SHORTEST_SILENCE_MS = 250;
const RETRY_GRID_MS = 10;
/** The key is no longer a set that the member could be in. */
const GONE = /^(WRONGTYPE|ERR this key is)/;

export class Claim implements Renewable, Request {
  due = 0;
  readonly patienceMs: number;
  loss: HoldLostError | undefined;
  onLoss: ((loss: HoldLostError) => void) | undefined;
  private readonly slot: number;
  private running = false;
  private hasLeft = false;
  /** Counted from before a write was sent, so it is never later than the server's. 0 once lost. */
  private deadline = 0;
  /** Where `atLeast` and `atMost` end. */
  private takenUntil = 0;
  private lastsUntil = Infinity;
  /** The renewal that is on its way, and when it was written. */
  private renewal: "renewing" | "rejoining" | undefined;
  private sentAt = 0;
  private failures = 0;
  private lastError: unknown;

  constructor(
    private readonly context: Context,
    readonly terms: Terms,
  ) {
    this.slot = context.session.router.slot(terms.key);
    this.patienceMs = Math.min(Math.max(terms.ttlMs / 4, SHORTEST_SILENCE_MS), LONGEST_SILENCE_MS);
  }

  get subject(): string {
    return `'${this.terms.member}' in '${this.terms.key}'`;
  }

  tell(event: ObservedEvent): void {
    const { helper, givenKey: key, member } = this.terms;
    tell(this.context.observer, { helper, key, member, ...event });
  }

  retry(options: RetryOptions): Retry {
    const { patienceMs } = this;
    return new Retry(this.context.session, this.terms.key, { patienceMs, ...options });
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

  /** The ADD that passes only while it is a holder. It keeps within `atLeast` and `atMost`. */
  renewing(time = now(), ttlMs = Math.min(this.terms.ttlMs, this.lastsUntil - time)): Words {
    const { key, member, holder } = this.terms;
    const seconds = Math.ceil(Math.max(ttlMs, this.takenUntil - time, 1)) / 1000;
    return ["EXPSET.ADD", key, member, `${seconds}`, "XX", "HOLDER", holder];
  }

  /** `atMost` counts from `time`, which is no later than the grant, and `atLeast` from now. */
  granted(time: number): void {
    this.lastsUntil = time + this.terms.atMostMs;
    if (this.terms.atLeastMs > 0) this.takenUntil = now() + this.terms.atLeastMs;
  }

  /** `sentAt` is that of the write that it rests on. False if that is too long ago. */
  start(sentAt: number): boolean {
    if (this.context.session.isClosing) throw closedError();
    this.confirm(sentAt);
    if (now() >= this.deadline) return false;
    this.running = true;
    this.context.session.holds.add(this);
    this.sleepAfter(sentAt);
    return true;
  }

  /** Reads the clock, so the answer is right even if timers have had no chance to run. */
  isHeld(time = now()): boolean {
    if (this.running && time >= this.deadline) this.lose(this.lastError);
    return this.running && this.deadline > 0;
  }

  wake(time: number): void {
    const { router } = this.context.session;
    if (router.isClosed) return this.lose(closedError(), true);
    if (!this.isRenewed(time)) return;
    this.sleepAfter(time);
    if (this.renewal) return;
    this.renewal = "renewing";
    router.node(this.slot).commands(this.lastError).send(this, true);
  }

  /** The connection calls this to write the renewal. */
  write(): Words | undefined {
    if (!this.running || this.loss) return undefined;
    this.sentAt = now();
    if (this.deadline > 0) return this.renewing(this.sentAt);
    this.renewal = "rejoining";
    return this.joining();
  }

  /** The connection calls this with the renewal's outcome. */
  answer(error: unknown, reply?: Reply): void {
    const passed = !error && (this.renewal === "rejoining" ? this.hasJoined(reply) : isOne(reply));
    this.renewal = undefined;
    const time = now();
    if (!this.isRenewed(time)) return;
    this.lastError = error;
    if (passed) return this.confirm(this.sentAt);
    if (!error || says(error, GONE)) this.lose(error);
    const pause = Math.min(pauseMs(++this.failures), this.terms.ttlMs / 10);
    if (!this.loss) this.sleepUntil(Math.ceil((time + pause) / RETRY_GRID_MS) * RETRY_GRID_MS);
  }

  async setValue(value: Wire): Promise<void> {
    const { terms } = this;
    const ended = () => this.loss ?? new HoldLostError(`${this.subject} was left`);
    if (!this.isRenewed(now())) throw ended();
    const previous = terms.value;
    terms.value = value;
    // Each try carries the latest value, so that it cannot undo a later call.
    const words = (): Words | undefined => {
      // By now the member lingers, or a later hold has the holder's name.
      if (this.hasLeft) return undefined;
      if (this.running && terms.rejoin) return this.joining();
      const renewal = this.running ? this.renewing() : this.renewing(now(), terms.lingerMs);
      return [...renewal, "VALUE", terms.value ?? value];
    };
    try {
      const reply = await this.retry({ deadline: now() + terms.timeoutMs }).send(words);
      if (reply === undefined) throw ended();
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
    const { renewer, holds, router } = this.context.session;
    const mayStay = this.isHeld();
    this.running = false;
    renewer.remove(this);
    holds.delete(this);
    try {
      const stayMs = Math.min(this.terms.timeoutMs, this.terms.ttlMs * 0.75);
      if ((await within(this.release({ mayStay }), stayMs)) === false) this.lose();
    } catch (error) {
      if (says(error, GONE)) return this.lose(error);
      const isOutage = error instanceof UnavailableError || router.isClosed;
      if (!isOutage) warn(`${this.subject} could not be released`, error);
    } finally {
      this.hasLeft = true;
    }
  }

  /** The session is closing while the block still runs. That is no loss to log. */
  abandon(): void {
    void this.leave();
    this.deadline = 0;
    this.lose(closedError(), true);
  }

  /** False if the server says that the holder was not live. It is sent once `after` has settled. */
  async release({ mayStay = false, after }: { mayStay?: boolean; after?: unknown }) {
    const { key, member, holder, ttlMs, atLeastMs, lingerMs } = this.terms;
    const retry = this.retry({ deadline: now() + Math.max(ttlMs, atLeastMs), isCleanup: true });
    let stays = false;
    const words = (): Words => {
      stays = mayStay && (lingerMs > 0 || this.takenUntil > now());
      return stays ? this.renewing(now(), lingerMs) : ["EXPSET.RELEASE", key, member, holder];
    };
    const reply = await retry.run(async (node) => {
      if (after) await Promise.allSettled([after]);
      return retry.write(node.commands(retry.lastFailure), words);
    });
    // A try whose reply was lost may be why the holder is gone.
    return (stays ? isOne(reply) : Number(reply) >= 0) || retry.uncertain > 0;
  }

  /** Whether it is held, or is to rejoin. */
  private isRenewed(time: number): boolean {
    return this.isHeld(time) || (this.running && !this.loss);
  }

  private confirm(sentAt: number): void {
    this.deadline = Math.min(sentAt + this.terms.ttlMs, this.lastsUntil) - ROUNDING_MS;
    this.failures = 0;
  }

  /** On a grid, so that holds that are due at about the same time are renewed together. */
  private sleepAfter(time: number): void {
    const grid = Math.min(this.terms.ttlMs / 30, 100);
    this.sleepUntil(Math.floor((time + this.terms.ttlMs / 3) / grid) * grid);
  }

  private sleepUntil(time: number): void {
    this.context.session.renewer.add(this, Math.min(time, Math.ceil(this.deadline) || Infinity));
  }

  private lose(cause?: unknown, forGood = !this.terms.rejoin): void {
    const [isNews, message] = [this.deadline > 0, `the hold on ${this.subject} was lost`];
    this.deadline = 0;
    if (forGood && !this.loss) {
      this.loss = new HoldLostError(message, { cause });
      this.context.session.renewer.remove(this);
      this.onLoss?.(this.loss);
    }
    if (!isNews) return;
    warn(message, cause);
    this.tell({ kind: "lost", error: cause });
  }
}
