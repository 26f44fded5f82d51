// Gets a claim granted, and started only while its ttl is sure to be running.
import { optionalMs } from "../arguments.js";
import { acquiring } from "../commands/writes.js";
import { HoldLostError, NotReplicatedError, UnavailableError } from "../errors.js";
import type { Retry } from "../parts/retry.js";
import { isOne, type Reply } from "../replies.js";
import { now, within } from "../time.js";
import type { Claim } from "./claim.js";
import type { Options } from "./hold.js";
import { CANCEL_MS, ask, type Question } from "./wait.js";

/** A grant can lapse before its reply arrives. */
const GRANTS_TO_TRY = 3;
const LONGEST_REPLICATION_MS = 5000;

export class Entering {
  private readonly startedAt = now();
  private readonly end: number;
  private retry: Retry | undefined;
  private mayHold = false;
  /** A write on the replicas' connection, which a release would not be ordered after. */
  private replicating: Promise<unknown> | undefined;

  constructor(
    private readonly claim: Claim,
    private readonly options: Options,
  ) {
    this.end = this.startedAt + optionalMs("wait", options.wait);
  }

  /** Returns the token, or null for a refusal. Unless it starts the claim, it leaves nothing. */
  async run(): Promise<number | undefined | null> {
    const { claim } = this;
    const waited = () => ({ ms: now() - this.startedAt });
    try {
      const token = await this.start();
      if (token === null) await this.undo(CANCEL_MS);
      claim.tell(token === null ? "refused" : "granted", { waited: waited() });
      return token;
    } catch (error) {
      if (error instanceof UnavailableError) claim.tell("unavailable", { waited: waited(), error });
      await this.undo(error instanceof UnavailableError ? 0 : CANCEL_MS);
      throw error;
    }
  }

  private async start(): Promise<number | undefined | null> {
    const { claim, options } = this;
    const { helper, key, member, holder, value, maxCard, ttlMs } = claim.terms;
    const ttl = { ms: claim.ttlToSend() };
    const isLease = helper !== "hold" || options.nx;
    const lease = isLease && acquiring(key, member, ttl, holder, { value, maxCard });
    for (let round = 0; round < GRANTS_TO_TRY; round++) {
      let token = lease
        ? await ask(this.next(), lease, this.end, this.end + claim.terms.timeoutMs)
        : await this.join();
      if (token === null) return null;
      this.mayHold = true;
      if (lease && options.replicas) token = await this.replicate(lease, options.replicas);
      if (token === null) return null;
      claim.granted(this.retry!.sentAt);
      // In a later round, a message may have been an earlier round's.
      if (round > 0 || now() - this.retry!.sentAt > ttlMs / 3) {
        if (!isOne(await this.next().send(() => claim.renewing()))) continue;
      }
      if (now() >= claim.expiry(this.retry!.sentAt)) continue;
      options.signal?.throwIfAborted();
      claim.start(this.retry!.sentAt);
      return helper === "hold" ? undefined : Number(token);
    }
    throw new HoldLostError(`the ttl of ${claim.subject} ran out before the server confirmed it`);
  }

  /** The steps share one deadline, which being in line may have moved. */
  private next(extraMs = 0): Retry {
    this.mayHold ||= this.retry?.uncertain ?? false;
    const deadline = this.retry?.deadline ?? this.startedAt + this.claim.terms.timeoutMs;
    const { signal } = this.options;
    return (this.retry = this.claim.retry({ deadline: deadline + extraMs, signal }));
  }

  private async join(): Promise<undefined | null> {
    const reply = await this.next().send(() => this.claim.joining());
    return this.claim.hasJoined(reply) ? undefined : null;
  }

  /** Returns the new token. */
  private replicate(lease: Question, replicas: number): Promise<Reply> {
    const limitMs = Math.min(this.claim.terms.ttlMs / 2, LONGEST_REPLICATION_MS);
    const end = now() + limitMs;
    const retry = this.next(limitMs);
    return retry.run(async (node) => {
      while (!retry.hasEnded) {
        const [token, copies] = await node.replicate(replicas, (connection) => {
          this.replicating = retry.write(connection, () => lease.words([]));
          return this.replicating;
        });
        if (token === null || Number(copies) >= replicas) return token;
        if (now() < end) continue;
        throw new NotReplicatedError(
          `the lease on ${this.claim.subject} reached ${copies} of ${replicas} replicas in ${limitMs} ms`,
        );
      }
    });
  }

  /** A release ends a wait and a grant alike. The caller stays for it for `stayMs` at most. */
  private async undo(stayMs: number): Promise<void> {
    if (!this.mayHold && !this.retry?.uncertain) return;
    const release = () => this.claim.release().catch(() => {});
    await within<unknown>(this.replicating?.then(release, release) ?? release(), stayMs, () => {});
  }
}
