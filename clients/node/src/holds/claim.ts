// One holder's claim on a member: renews it, knows whether it still stands, and gives it up.
import { toWire, type Argument, type Wire } from "../arguments.js";
import type { Home } from "../driver.js";
import { HoldLostError, says } from "../errors.js";
import { isOne, type Reply } from "../replies.js";
import type { Session } from "../session.js";
import type { Link } from "../session/link.js";
import { GIVE_UP_MS, isOutage, resend, type Resending } from "../session/resend.js";
import { within } from "../time.js";
import type { Beat, Sleeper } from "./heartbeat.js";

const RENEWALS_PER_TTL = 3;
const BEATS_PER_TTL = 32;
const LONGEST_RETRY_MS = 500;
const LONGEST_LEAVE_MS = 5000;
/** The key is no longer a set that the member could be in. */
const GONE = /^(WRONGTYPE|ERR this key is)/;

export interface Terms {
  key: Wire;
  member: Wire;
  holder: Wire;
  ttlMs: number;
  value: Wire | undefined;
  maxCard: number | undefined;
  lingerMs: number;
  rejoin: boolean;
}

export class Claim implements Sleeper {
  readonly key: Wire;
  beat: Beat | undefined;
  loss?: HoldLostError;
  onLoss?: (loss: HoldLostError) => void;

  private running = false;
  /** Counted from before a write was sent, so it is never later than the server's deadline. */
  private deadline = 0;
  /** The link on which the latest renewal awaits its reply. */
  private renewingOn: Link | undefined;
  private lastError: unknown;

  constructor(
    readonly session: Session,
    readonly terms: Terms,
    readonly home: Home,
  ) {
    this.key = terms.key;
  }

  get subject(): string {
    return `'${this.terms.member}' in '${this.key}'`;
  }

  /** Short enough to leave time for another connection within the ttl. */
  get patienceMs(): number {
    return Math.min(Math.max(this.terms.ttlMs / 5, 100), 2000);
  }

  /** Reads the clock, so the answer is right even if timers have had no chance to run. */
  isHeld(now = performance.now()): boolean {
    if (!this.running || this.loss) return false;
    if (now < this.deadline) return true;
    if (!this.terms.rejoin) this.lose(this.lastError);
    return false;
  }

  /** The ADD that makes it a holder. */
  joining(...conditions: string[]): Wire[] {
    const { key, member, ttlMs, holder, value, maxCard } = this.terms;
    return [
      key,
      member,
      String(ttlMs / 1000),
      "HOLDER",
      holder,
      ...conditions,
      ...(maxCard === undefined ? [] : ["MAXCARD", toWire(maxCard)]),
      ...(value === undefined ? [] : ["VALUE", value]),
    ];
  }

  /** The ADD that passes only while it is one. */
  renewing(ttlMs = this.terms.ttlMs): Wire[] {
    return [this.key, this.terms.member, String(ttlMs / 1000), "HOLDER", this.terms.holder, "XX"];
  }

  /** Sends a command until it is answered. */
  resend(command: string, args: () => Argument[], options: Partial<Resending>): Promise<Reply> {
    const defaults = { until: performance.now() + GIVE_UP_MS, patienceMs: this.patienceMs };
    return resend(this.session.holdLinks, this, command, args, { ...defaults, ...options });
  }

  /** `sentAt` is when the write that it rests on was sent. */
  start(sentAt: number): void {
    this.running = true;
    this.session.holdLinks.users++;
    this.confirm(sentAt);
  }

  /** The heartbeat calls this when a renewal is due, or a reply overdue. */
  wake(now: number): void {
    if (!this.isHeld(now) && this.loss) return;
    const links = this.session.holdLinks;
    if (links.driver.isClosed()) return this.lose(new Error("the client is closed"));
    this.renewingOn?.doubt(this.patienceMs);
    this.sleepUntil(now + this.patienceMs);
    const link = links.to(this.home);
    if (link !== this.renewingOn) this.renew(link, now);
  }

  async setValue(value: Wire): Promise<void> {
    if (!this.isHeld() && (this.loss || !this.running)) throw this.loss ?? this.lossFrom();
    const { terms } = this;
    const previous = terms.value;
    terms.value = value;
    // A resend carries the latest value, so that it cannot undo a later call.
    const args = () => {
      if (!this.running) return this.renewing(terms.lingerMs || terms.ttlMs);
      return terms.rejoin ? this.joining() : [...this.renewing(), "VALUE", terms.value ?? value];
    };
    try {
      const stored = isOne(await this.resend("EXPSET.ADD", args, { retries: isOutage }));
      if (!stored && !terms.rejoin && this.running) this.lose();
    } catch (error) {
      if (terms.value === value) terms.value = previous;
      throw error;
    }
    if (this.loss) throw this.loss;
  }

  /** Stops renewing and tells the server. Afterwards `loss` says if it had been lost. */
  async end(): Promise<void> {
    const lingers = this.isHeld() && this.terms.lingerMs > 0;
    this.running = false;
    this.session.heartbeat.remove(this);
    this.session.holdLinks.users--;
    if (!(await this.leave(lingers)) && !this.terms.rejoin) this.lose();
  }

  /**
   * False if the server says that the holder was not live. If the server is out of reach, this
   * returns within the ttl, and goes on trying in the background until the ttl has done the job.
   */
  async leave(lingers = false): Promise<boolean> {
    const { member, holder, ttlMs, lingerMs } = this.terms;
    let inDoubt = false;
    const options = {
      until: performance.now() + ttlMs,
      retries: isOutage,
      onDoubt: () => (inDoubt = true),
    };
    const wasLive = lingers
      ? this.resend("EXPSET.ADD", () => this.renewing(lingerMs), options).then(isOne)
      : this.resend("EXPSET.RELEASE", () => [this.key, member, holder], options).then(
          (left) => Number(left) >= 0,
        );
    try {
      // A try whose reply was lost may be why the holder is gone.
      return (await within(wasLive, Math.min(ttlMs * 0.9, LONGEST_LEAVE_MS))) || inDoubt;
    } catch (error) {
      const { driver } = this.session.holdLinks;
      if (driver.isReply(error) && !isOutage(driver, error)) this.lose(error);
      return true;
    }
  }

  private renew(link: Link, sentAt: number, rejoining = false): void {
    const args = rejoining ? this.joining() : this.renewing();
    this.renewingOn = link;
    this.session.holdLinks.post(link, this, "EXPSET.ADD", args, (error, reply) => {
      if (!this.running || this.loss) return;
      // Without a condition, ADD replies 0 for a member that has other holders.
      const unconditional = rejoining && this.terms.maxCard === undefined;
      if (!error && (isOne(reply) || unconditional)) return this.confirm(sentAt);
      if (says(error, GONE) || (!error && !this.terms.rejoin)) return this.lose(error);
      if (this.renewingOn !== link) return;
      if (error) return this.retrySoon(error);
      this.deadline = 0;
      if (rejoining) this.retrySoon();
      else this.renew(link, performance.now(), true);
    });
  }

  private confirm(sentAt: number): void {
    this.renewingOn = this.lastError = undefined;
    this.deadline = Math.max(this.deadline, sentAt + this.terms.ttlMs);
    this.sleepUntil(sentAt + this.terms.ttlMs / RENEWALS_PER_TTL);
  }

  private retrySoon(error?: unknown): void {
    this.lastError = error;
    this.renewingOn = undefined;
    this.sleepUntil(performance.now() + Math.min(this.terms.ttlMs / 20, LONGEST_RETRY_MS));
  }

  private sleepUntil(time: number): void {
    const grain = Math.ceil(Math.min(this.terms.ttlMs / BEATS_PER_TTL, LONGEST_RETRY_MS));
    const at = Math.ceil(time / grain) * grain;
    this.session.heartbeat.add(
      this,
      this.terms.rejoin ? at : Math.min(at, Math.ceil(this.deadline)),
    );
  }

  private lossFrom(cause?: unknown): HoldLostError {
    return new HoldLostError(`the hold on ${this.subject} was lost`, { cause });
  }

  private lose(cause?: unknown): void {
    if (this.loss) return;
    this.loss = this.lossFrom(cause);
    this.session.heartbeat.remove(this);
    this.onLoss?.(this.loss);
  }
}
