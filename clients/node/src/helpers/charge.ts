// One call's charge to several budgets: made once, in all or none, and corrected later.
import { randomId, type Wire } from "../arguments.js";
import { allowing, toMVerdict, type Budget, type Usage } from "../commands/limits.js";
import { UnavailableError } from "../errors.js";
import { Retry } from "../parts/retry.js";
import { isOne, type Reply } from "../replies.js";
import type { Session } from "../session.js";
import { now, within } from "../time.js";
import { BACKGROUND_MS, CANCEL_MS, ask } from "./wait.js";

export type Account = { key: Wire; budget: Budget; usage: Usage[]; settling?: Retry };
/** The accounts of one slot, which one MALLOW can charge. */
type Group = [Account, ...Account[]];

export class Charge {
  readonly id = randomId();
  private readonly end: number;
  private deadline: number;
  /** The accounts that have been charged, or may have been. */
  private readonly charged: Account[] = [];

  constructor(
    private readonly session: Session,
    private readonly terms: { waitMs: number; timeoutMs: number; signal?: AbortSignal },
  ) {
    [this.end, this.deadline] = [now() + terms.waitMs, now() + terms.timeoutMs];
  }

  /** Charges the slots in turn. Gives null, or for a refusal the ms until it would pass. */
  async make(accounts: Account[]): Promise<number | null> {
    const slots = accounts.map(({ key }) => this.session.router.slot(key));
    const groups = [...new Set(slots)].map((slot) => {
      const group = accounts.filter((_, index) => slots[index] === slot) as Group;
      // A bad budget throws here, before any is charged.
      const { key } = this.question(group, {});
      const { outage } = this.session.router.node(slot);
      if (outage) throw new UnavailableError(key, outage.cause);
      return group;
    });
    try {
      for (const group of groups) {
        const { allowed, retryAfter } = await this.ask(group, { id: this.id });
        if (allowed) continue;
        await this.undo(CANCEL_MS);
        // The other slots were refunded or never asked, and may have a longer wait.
        const peeks = groups.filter((other) => other !== group).map((other) => this.peek(other));
        return Math.max(retryAfter.ms, ...(await Promise.all(peeks)));
      }
      this.terms.signal?.throwIfAborted();
      return null;
    } catch (error) {
      await this.undo(error instanceof UnavailableError ? 0 : CANCEL_MS);
      throw error;
    }
  }

  /** A later settlement of an account takes over from an earlier one, which gets its outcome. */
  settle(account: Account, amount: number): Promise<boolean> {
    const deadline = now() + BACKGROUND_MS;
    const retry = new Retry(this.session, account.key, { deadline, isCleanup: true });
    const outcome = retry
      .send(() => ["EXPSET.SETTLE", account.key, this.id, `${amount}`])
      .then(
        // A refund whose reply was lost may be why the call is gone.
        (reply) => isOne(reply) || (amount === 0 && retry.uncertain > 0),
        (reason): Promise<Reply> => (reason instanceof Promise ? reason : Promise.reject(reason)),
      );
    account.settling?.stop(outcome);
    account.settling = retry;
    return outcome;
  }

  private async undo(stayMs: number): Promise<void> {
    const refunds = this.charged.splice(0).map((account) => this.settle(account, 0));
    if (refunds.length > 0) await within(Promise.allSettled(refunds), stayMs);
  }

  private question(group: Group, mode: { id?: string; peek?: true }) {
    const budgets = group.map(({ budget }) => budget);
    return allowing(this.session.driver, budgets, mode);
  }

  /** A slot that is out of reach does not turn a refusal into an outage. */
  private peek(group: Group): Promise<number> {
    for (const account of group) account.usage = [];
    return this.ask(group, { peek: true }).then(
      ({ retryAfter }) => retryAfter.ms,
      (error) => (error instanceof UnavailableError ? 0 : Promise.reject(error)),
    );
  }

  /** Also notes each account's usage. */
  private async ask(group: Group, mode: { id?: string; peek?: true }) {
    const { signal, timeoutMs } = this.terms;
    const retry = new Retry(this.session, group[0].key, { deadline: this.deadline, signal });
    try {
      const end = mode.peek ? 0 : this.end;
      const verdict = toMVerdict(await ask(retry, this.question(group, mode), end, timeoutMs));
      if (mode.id && (verdict.allowed || retry.uncertain)) this.charged.push(...group);
      for (const account of group) {
        account.usage = verdict.limits.splice(0, [account.budget.limits].flat().length);
      }
      this.deadline = retry.deadline;
      return verdict;
    } catch (error) {
      if (mode.id && retry.uncertain) this.charged.push(...group);
      if (error instanceof UnavailableError) this.noteOutage(group, error.cause);
      throw error;
    }
  }

  private noteOutage(group: Group, cause: unknown): void {
    const { key, words } = this.question(group, { peek: true });
    const node = this.session.router.node(this.session.router.slot(key));
    if (node.outage) return;
    node.outage = { cause };
    const over = () => (node.outage = undefined);
    const check = new Retry(this.session, key, { deadline: now() + BACKGROUND_MS });
    check.send(() => words([])).then(over, over);
  }
}
