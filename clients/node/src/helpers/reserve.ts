// Charges a call to several budgets, once, and lets the caller correct the amounts later.
import {
  checkOptions,
  identity,
  optionalMs,
  randomId,
  timeoutMs,
  toWire,
  withPrefix,
  type Data,
  type Wire,
} from "../arguments.js";
import { allowing, toMVerdict } from "../commands/limits.js";
import { ExpsetError, UnavailableError } from "../errors.js";
import { Retry, unavailable } from "../parts/retry.js";
import { isOne, type Reply } from "../replies.js";
import { tell, type Context, type ObservedEvent, type Session } from "../session.js";
import { now, toMs, within, type Duration } from "../time.js";
import type { Budget, MVerdict, Usage } from "../types.js";
import { rateLimitHeaders, type Quota } from "./headers.js";
import { CANCEL_MS, ask, type Question } from "./wait.js";

const DEFAULT_TIMEOUT_MS = 5000;
/** How long a settlement, or the check on a node that is down, goes on in the background. */
const BACKGROUND_MS = 60_000;

export interface NamedBudget extends Budget {
  /** What the headers call it, in printable ASCII. They never show the key. */
  name?: string;
}

export interface ReserveOptions {
  /** How long to wait for room. FOREVER is allowed. */
  wait?: Duration;
  /** How long to try to reach the server. */
  timeout?: Duration;
  /** What to do if it cannot be reached. The default is "raise", which throws UnavailableError. */
  whenDown?: "raise" | "allow" | "refuse";
  /** Cancels the call, and refunds what it may have charged. */
  signal?: AbortSignal;
}

export interface Reservation {
  allowed: boolean;
  /** False if `whenDown` has decided, and not the server. */
  checked: boolean;
  /** The call's ID in each budget. */
  id: string;
  /** Infinite if the call can never pass. */
  retryAfter: { ms: number };
  /** One for each limit, in the order given. */
  limits: Quota[];
  /** RateLimit and RateLimit-Policy, and Retry-After on a refusal that can pass later. */
  headers: Record<string, string>;
  /** Replaces what the call counts in the budget of that key. False if the call has aged out. */
  settle(key: Data, amount: number): Promise<boolean>;
  /** Settles several budgets, by their keys, as one step. */
  settle(amounts: Record<string, number> | Map<Data, number>): Promise<boolean>;
  /** Takes the call back from every budget. */
  refund(): Promise<boolean>;
}

interface Account {
  key: Wire;
  budget: Budget;
  name: string;
  usage: Usage[];
  settling?: Retry;
}

/** The accounts of one slot, which one MALLOW can charge. */
interface Group {
  slot: number;
  accounts: Account[];
  question(mode: { id: string } | { peek: true }): Question;
}

class Call {
  readonly id = randomId();
  private deadline: number;
  private readonly end: number;

  constructor(
    private readonly session: Session,
    private readonly groups: Group[],
    private readonly timeout: number,
    private readonly options: ReserveOptions,
  ) {
    this.deadline = now() + timeout;
    this.end = now() + optionalMs("wait", options.wait);
  }

  /** Charges the groups in turn, or none of them. A refusal gives the ms until it would pass. */
  async charge(): Promise<number | null> {
    for (const { slot, accounts } of this.groups) {
      const { outage } = this.session.router.node(slot);
      if (outage) throw unavailable(accounts[0]!.key, outage.cause);
    }
    const charged: Account[] = [];
    const undo = (stayMs: number) => {
      const refunds = Promise.allSettled(charged.splice(0).map((each) => this.settle(each, 0)));
      return within<unknown>(refunds, stayMs, () => {});
    };
    try {
      for (const group of this.groups) {
        const { allowed, retryAfter } = await this.ask(group, { id: this.id }, charged);
        if (allowed) continue;
        if (charged.length > 0) await undo(CANCEL_MS);
        // The other slots were refunded or never asked, and may have a longer wait.
        const peeks = this.groups
          .filter((other) => other !== group)
          .map((other) => this.peek(other));
        return Math.max(retryAfter.ms, ...(await Promise.all(peeks)));
      }
      this.options.signal?.throwIfAborted();
      return null;
    } catch (error) {
      if (charged.length > 0) await undo(error instanceof UnavailableError ? 0 : CANCEL_MS);
      throw error;
    }
  }

  /** A later settlement of a budget takes over from an earlier one, which gets its outcome. */
  settle(account: Account, amount: number): Promise<boolean> {
    const deadline = now() + BACKGROUND_MS;
    const retry = new Retry(this.session, account.key, { deadline, isCleanup: true });
    const words = [account.key, this.id, toWire(amount)];
    const outcome = retry
      .send(() => ["EXPSET.SETTLE", ...words])
      .then(
        // A refund whose reply was lost may be why the call is gone.
        (reply) => isOne(reply) || (amount === 0 && retry.uncertain),
        (reason): Promise<Reply> => (reason instanceof Promise ? reason : Promise.reject(reason)),
      );
    account.settling?.stop(outcome);
    account.settling = retry;
    return outcome;
  }

  /** Starts them all before it waits for any. */
  async settleAll(amounts: [Account, number][]): Promise<boolean> {
    const all = Promise.all(amounts.map(([account, amount]) => this.settle(account, amount)));
    const outcomes = await within(all, this.timeout, () => {
      if ((this.options.whenDown ?? "raise") !== "raise") return [false];
      const late = amounts.find(([{ settling }]) => !settling?.hasEnded) ?? amounts[0]!;
      throw unavailable(late[0].key, late[0].settling?.lastFailure);
    });
    return outcomes.every(Boolean);
  }

  /** A slot that is out of reach does not turn a refusal into an outage. */
  private peek(group: Group): Promise<number> {
    for (const account of group.accounts) account.usage = [];
    return this.ask(group, { peek: true }, []).then(
      ({ retryAfter }) => retryAfter.ms,
      (error) => (error instanceof UnavailableError ? 0 : Promise.reject(error)),
    );
  }

  /** Notes each account's usage, and adds to `charged` those that may have been. */
  private async ask(
    group: Group,
    mode: { id: string } | { peek: true },
    charged: Account[],
  ): Promise<MVerdict> {
    const question = group.question(mode);
    const { signal } = this.options;
    const retry = new Retry(this.session, question.key, { deadline: this.deadline, signal });
    let verdict: MVerdict | undefined;
    try {
      const end = "peek" in mode ? 0 : this.end;
      verdict = toMVerdict(await ask(retry, question, end, this.end + this.timeout));
      this.deadline = retry.deadline;
    } catch (error) {
      if (error instanceof UnavailableError) this.noteOutage(group, error.cause);
      throw error;
    } finally {
      if (verdict?.allowed || retry.uncertain) charged.push(...group.accounts);
    }
    const usage = [...verdict.limits];
    for (const account of group.accounts) {
      account.usage = usage.splice(0, [account.budget.limits].flat().length);
    }
    return verdict;
  }

  private noteOutage(group: Group, cause: unknown): void {
    const node = this.session.router.node(group.slot);
    if (node.outage) return;
    node.outage = { cause };
    const { key, words } = group.question({ peek: true });
    const over = () => (node.outage = undefined);
    const check = new Retry(this.session, key, { deadline: now() + BACKGROUND_MS });
    check.send(() => words([])).then(over, over);
  }
}

function bySlot({ router }: Session, all: Account[]): Group[] {
  const slots = all.map(({ key }) => router.slot(key));
  return [...new Set(slots)].map((slot) => {
    const accounts = all.filter((_, index) => slots[index] === slot);
    const [keys, budgets] = [accounts.map(({ key }) => key), accounts.map(({ budget }) => budget)];
    // Checks the budgets before any is charged.
    allowing(keys, budgets, {});
    return { slot, accounts, question: (mode) => allowing(keys, budgets, mode) };
  });
}

function quotasOf({ budget, name, usage }: Account): Quota[] {
  const limits = [budget.limits].flat();
  return usage.map((own, index) => ({
    name: limits.length > 1 ? `${name}-${index + 1}` : name,
    limit: limits[index]!.limit,
    window: { ms: toMs(limits[index]!.window) },
    remaining: Math.max(0, limits[index]!.limit - own.used),
    ...own,
  }));
}

export async function reserve(
  { session, observer, timeout }: Context,
  budgets: NamedBudget[],
  options: ReserveOptions,
): Promise<Reservation> {
  checkOptions(options, ["wait", "timeout", "whenDown", "signal"]);
  const { whenDown = "raise" } = options;
  if (!["raise", "allow", "refuse"].includes(whenDown)) {
    throw new TypeError(`whenDown must be "raise", "allow" or "refuse": ${whenDown}`);
  }
  if (budgets.length === 0) throw new TypeError("expected at least one budget");
  const prefixed = (key: Data) => withPrefix(session.driver.keyPrefix, key);
  const accounts = budgets.map(({ name, ...budget }, index): Account => {
    name ??= `budget${index + 1}`;
    if (!/^[ -~]+$/.test(name)) throw new TypeError("a budget's name must be printable ASCII");
    return { key: prefixed(budget.key), budget, name, usage: [] };
  });
  const limitMs = timeoutMs(options.timeout ?? timeout, DEFAULT_TIMEOUT_MS);
  const call = new Call(session, bySlot(session, accounts), limitMs, options);
  const startedAt = now();
  const report = (event: ObservedEvent) => {
    const waited = { ms: now() - startedAt };
    tell(observer, { helper: "reserve", key: budgets[0]!.key, waited, ...event });
  };

  let retryMs: number | null;
  let checked = true;
  try {
    retryMs = await call.charge();
    report({ kind: retryMs === null ? "granted" : "refused" });
  } catch (error) {
    if (!(error instanceof UnavailableError)) throw error;
    report({ kind: "unavailable", error });
    if (whenDown === "raise") throw error;
    checked = false;
    retryMs = whenDown === "allow" ? null : 1000;
  }

  function accountOf(key: Data): Account {
    const wanted = identity(prefixed(key));
    const account = accounts.find((candidate) => identity(candidate.key) === wanted);
    if (!account) throw new RangeError(`the reservation has no budget with the key '${key}'`);
    return account;
  }

  const allowed = retryMs === null;
  const limits = checked ? accounts.flatMap(quotasOf) : [];
  return {
    allowed,
    checked,
    id: call.id,
    retryAfter: { ms: retryMs ?? 0 },
    limits,
    headers: rateLimitHeaders(limits, retryMs),
    async settle(which: Data | Record<string, number> | Map<Data, number>, amount?: number) {
      const isOneKey = typeof which === "string" || which instanceof Uint8Array;
      const given = isOneKey ? new Map([[which, amount]]) : which;
      const amounts = (given instanceof Map ? [...given] : Object.entries(given)).map(
        ([key, used]): [Account, number] => {
          if (Number.isInteger(Number(used)) && used! >= 0) return [accountOf(key), used!];
          throw new RangeError(`the amount for '${key}' must be a whole number: ${used}`);
        },
      );
      if (checked && !allowed) throw new ExpsetError("a refused call has nothing to settle");
      return checked && call.settleAll(amounts);
    },
    refund: async () => checked && allowed && call.settleAll(accounts.map((each) => [each, 0])),
  };
}
