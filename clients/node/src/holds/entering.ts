// Gets a claim granted, and started only while its ttl is sure to be running.
import { waitClause, type Argument } from "../arguments.js";
import { HoldLostError, HoldRefusedError } from "../errors.js";
import { isOne } from "../replies.js";
import { Link, SILENCE_MS } from "../session/link.js";
import { GIVE_UP_MS, isOutage } from "../session/resend.js";
import { request, undoAgainLater } from "../session/waiting.js";
import { pause, toSeconds, within } from "../time.js";
import type { Claim } from "./claim.js";

/** A grant can lapse before its reply arrives. */
const GRANTS_TO_TRY = 3;
const LONGEST_REPLICATION_MS = 5000;
const RECONNECT_MS = 100;

/** By ADD for a hold, and by ACQUIRE for a lease with a token. */
export type Admission =
  | { by: "ADD"; nx: boolean; holderIsNew: boolean }
  | { by: "ACQUIRE"; waitMs: number; replicas: number };

export class Entering {
  private token: number | undefined;
  /** Whether the server may have granted it, or may yet. */
  private mayHold = false;
  private inDoubt = false;
  private readonly start = performance.now();

  constructor(
    private readonly claim: Claim,
    private readonly admission: Admission,
    private readonly signal: AbortSignal | undefined,
  ) {}

  /** Starts the claim and returns its token, if it has one. If this throws, nothing is left behind. */
  async run(): Promise<number | undefined> {
    const { claim, admission } = this;
    try {
      const sentAt = await this.freshGrant();
      this.signal?.throwIfAborted();
      claim.start(sentAt);
      return this.token;
    } catch (error) {
      if (this.mayHold || this.inDoubt) await claim.leave();
      // A holder that the user has named may soon be used again.
      const holderIsNew = admission.by === "ACQUIRE" || admission.holderIsNew;
      const { driver } = claim.session.holdLinks;
      if (this.inDoubt && holderIsNew) undoAgainLater(driver, () => claim.leave());
      throw error;
    }
  }

  /** Returns the time from which the ttl counts. */
  private async freshGrant(): Promise<number> {
    const { claim, admission } = this;
    const { ttlMs } = claim.terms;
    const replicas = admission.by === "ACQUIRE" ? admission.replicas : 0;
    for (let attempt = 0; attempt < GRANTS_TO_TRY; attempt++) {
      let sentAt = performance.now();
      const granted = await (admission.by === "ADD"
        ? this.add(admission)
        : this.acquire(admission));
      if (!granted) throw new HoldRefusedError(`${claim.subject} is taken, or the set is full`);
      this.mayHold = true;
      if (replicas > 0 && !(await this.replicate(replicas))) continue;
      if (attempt > 0 || performance.now() - sentAt > ttlMs / 3) {
        const renewing = () => ((sentAt = performance.now()), claim.renewing());
        if (!isOne(await this.sendAdd(renewing))) continue;
      }
      if (performance.now() - sentAt < ttlMs * 0.9) return sentAt;
    }
    throw new HoldLostError(`the ttl of ${claim.subject} ran out before the server confirmed it`);
  }

  private async add({ nx, holderIsNew }: Admission & { by: "ADD" }): Promise<boolean> {
    const { claim } = this;
    const added = isOne(await this.sendAdd(() => (nx ? claim.joining("NX") : claim.joining())));
    if (added || !(nx || claim.terms.maxCard !== undefined)) return true;
    // NX also refuses a holder whose earlier try got through. Any resend may have been the client's.
    const mayBeOurs = nx && (holderIsNew || this.inDoubt || this.mayHold);
    return mayBeOurs && isOne(await this.sendAdd(() => claim.renewing()));
  }

  private sendAdd(args: () => Argument[]) {
    return this.claim.resend("EXPSET.ADD", args, { signal: this.signal, onDoubt: this.onDoubt });
  }

  private async acquire({ waitMs }: Admission & { by: "ACQUIRE" }): Promise<boolean> {
    const { claim } = this;
    const { key, member, ttlMs, holder, maxCard, value } = claim.terms;
    const args = [
      key,
      member,
      toSeconds({ ms: ttlMs }),
      holder,
      ...(maxCard === undefined ? [] : ["MAXCARD", maxCard]),
      ...(value === undefined ? [] : ["VALUE", value]),
    ];
    const token = await request(claim.session.holdLinks, claim, {
      command: "EXPSET.ACQUIRE",
      args: (ms) => [...args, ...waitClause(ms)],
      waitMs: this.start + waitMs - performance.now(),
      isGranted: (reply) => reply !== null,
      patienceMs: claim.patienceMs,
      signal: this.signal,
      onDoubt: this.onDoubt,
    });
    if (token !== null) this.token = Number(token);
    return token !== null;
  }

  /** WAIT speaks only for its own connection's writes, so each try sends one. False if the grant is gone. */
  private async replicate(replicas: number): Promise<boolean> {
    const { claim, signal } = this;
    const { driver } = claim.session.holdLinks;
    const limitMs = Math.ceil(Math.min(claim.terms.ttlMs / 2, LONGEST_REPLICATION_MS));
    const until = performance.now() + limitMs + GIVE_UP_MS;
    for (let patienceMs = claim.patienceMs; ; patienceMs *= 2) {
      const link = new Link(driver, claim.home);
      try {
        // In the grant's own ms, the same ttl would change nothing, and leave WAIT nothing to wait for.
        const both = Promise.all([
          link.send("EXPSET.ADD", claim.renewing(claim.terms.ttlMs + 1)),
          link.send("WAIT", [replicas, limitMs], limitMs + SILENCE_MS),
        ]);
        const [renewed, copies] = await within(both, limitMs + patienceMs, signal);
        if (!isOne(renewed) || Number(copies) >= replicas) return isOne(renewed);
        throw new HoldRefusedError(
          `the lease on ${claim.subject} reached ${copies} of ${replicas} replicas in ${limitMs} ms`,
        );
      } catch (error) {
        signal?.throwIfAborted();
        if (performance.now() > until || !isOutage(driver, error)) throw error;
      } finally {
        link.close();
      }
      await pause(RECONNECT_MS, signal);
    }
  }

  private readonly onDoubt = () => void (this.inDoubt = true);
}
