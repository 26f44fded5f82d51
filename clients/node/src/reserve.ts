// Charges a call to several budgets, once, and lets the caller correct the amounts later.
import {
  checkOptions,
  identity,
  optionalMs,
  randomName,
  withPrefix,
  type Data,
} from "./arguments.js";
import { mAllowArguments, toMVerdict } from "./commands/limits.js";
import type { Driver } from "./driver.js";
import { ExpsetError } from "./errors.js";
import { rateLimitHeaders, type Quota } from "./headers.js";
import { isOne } from "./replies.js";
import { sessionOf } from "./session.js";
import { homeOf } from "./session/home.js";
import type { Links, Target } from "./session/links.js";
import { GIVE_UP_MS, isOutage, resend } from "./session/resend.js";
import { request, undoAgainLater } from "./session/waiting.js";
import { toMs, within, type Duration } from "./time.js";
import type { Budget, MVerdict, Usage } from "./types.js";

const PATIENCE_MS = 1000;
const LONGEST_REFUND_MS = 5000;

export interface NamedBudget extends Budget {
  /** What the headers call it, in printable ASCII. They never show the key. */
  name?: string;
}

export interface ReserveOptions {
  /** How long to wait for room. FOREVER is allowed. */
  wait?: Duration;
  /** Cancels the call, and refunds what it may have charged. */
  signal?: AbortSignal;
}

export interface Reservation {
  allowed: boolean;
  /** The call's ID in each budget. */
  id: string;
  /** Infinite if the call can never pass. */
  retryAfter: { ms: number };
  /** One for each limit, in the order given. */
  limits: Quota[];
  /** RateLimit and RateLimit-Policy, and Retry-After on a refusal that can pass later. */
  headers: Record<string, string>;
  /** Replaces what the call counts in the budget of that key. */
  settle(key: Data, amount: number): Promise<void>;
  /** Takes the call back from every budget. */
  refund(): Promise<void>;
}

interface Account extends Target {
  budget: Budget;
  name: string;
  usage: Usage[];
}

/** The accounts of one slot, which one MALLOW can charge. */
type Group = [Account, ...Account[]];

class Call {
  readonly id = randomName();

  constructor(private readonly links: Links) {}

  /** Charges the groups in turn, or none of them. Returns the refusal, if there is one. */
  async charge(groups: Group[], waitMs: number, signal?: AbortSignal): Promise<MVerdict | null> {
    const end = performance.now() + waitMs;
    const charged: Account[] = [];
    const doubtful = new Set<Account>();
    let allowed = false;
    try {
      for (const group of groups) {
        const onDoubt = () => group.forEach((account) => doubtful.add(account));
        const verdict = await this.ask(
          group,
          { id: this.id },
          end - performance.now(),
          signal,
          onDoubt,
        );
        if (!verdict.allowed) return verdict;
        charged.push(...group);
      }
      signal?.throwIfAborted();
      allowed = true;
      return null;
    } finally {
      if (!allowed) {
        // If the server is out of reach, the caller need not wait for the refund.
        const refund = this.refund([...new Set([...charged, ...doubtful])]);
        await within(refund, LONGEST_REFUND_MS).catch(() => {});
        if (doubtful.size > 0) undoAgainLater(this.links.driver, () => this.refund([...doubtful]));
      }
    }
  }

  /** Also notes each account's usage. */
  async ask(
    group: Group,
    mode: { id: string } | { peek: true },
    waitMs: number,
    signal?: AbortSignal,
    onDoubt?: () => void,
  ): Promise<MVerdict> {
    const [keys, budgets] = [group.map(({ key }) => key), group.map(({ budget }) => budget)];
    const reply = await request(this.links, group[0], {
      command: "EXPSET.MALLOW",
      args: mAllowArguments(keys, budgets, mode),
      waitMs,
      isGranted: ([allowed]) => isOne(allowed),
      patienceMs: PATIENCE_MS,
      signal,
      onDoubt,
    });
    const verdict = toMVerdict(reply);
    const usage = [...verdict.limits];
    for (const account of group)
      account.usage = usage.splice(0, [account.budget.limits].flat().length);
    return verdict;
  }

  async settle(account: Account, amount: number): Promise<void> {
    const options = {
      until: performance.now() + GIVE_UP_MS,
      patienceMs: PATIENCE_MS,
      retries: isOutage,
    };
    await resend(
      this.links,
      account,
      "EXPSET.SETTLE",
      () => [account.key, this.id, amount],
      options,
    );
  }

  async refund(accounts: Account[]): Promise<void> {
    await Promise.all(accounts.map((account) => this.settle(account, 0)));
  }
}

async function openAccounts(
  driver: Driver,
  budgets: NamedBudget[],
  signal?: AbortSignal,
): Promise<Account[]> {
  if (budgets.length === 0) throw new TypeError("expected at least one budget");
  const accounts: Account[] = [];
  for (const { name = `budget${accounts.length + 1}`, ...budget } of budgets) {
    if (!/^[ -~]+$/.test(name)) throw new TypeError("a budget's name must be printable ASCII");
    const key = withPrefix(driver.keyPrefix, budget.key);
    // Checks the budget, before any other is charged.
    mAllowArguments([key], [budget], {});
    accounts.push({ key, home: await homeOf(driver, key, signal), budget, name, usage: [] });
  }
  return accounts;
}

function bySlot(accounts: Account[]): Group[] {
  const groups = new Map<number, Group>();
  for (const account of accounts) {
    if (!groups.get(account.home.slot)?.push(account)) groups.set(account.home.slot, [account]);
  }
  return [...groups.values()];
}

const quotasOf = ({ budget, name, usage }: Account): Quota[] =>
  [budget.limits].flat().map(({ limit, window }, index, all) => ({
    name: all.length > 1 ? `${name}-${toMs(window) / 1000}s` : name,
    limit,
    window: { ms: toMs(window) },
    remaining: Math.max(0, limit - usage[index]!.used),
    ...usage[index]!,
  }));

export async function reserve(
  driver: Driver,
  budgets: NamedBudget[],
  options: ReserveOptions,
): Promise<Reservation> {
  checkOptions(options, ["wait", "signal"]);
  const [waitMs, signal] = [optionalMs("wait", options.wait), options.signal];
  const accounts = await openAccounts(driver, budgets, signal);
  const groups = bySlot(accounts);
  const call = new Call(sessionOf(driver).budgetLinks);

  const refusal = await call.charge(groups, waitMs, signal);
  let retryMs = refusal?.retryAfter.ms ?? 0;
  if (refusal && groups.length > 1) {
    // The other slots were refunded or never asked, and may have a longer wait.
    const verdicts = await Promise.all(
      groups.map((group) => call.ask(group, { peek: true }, 0, signal)),
    );
    retryMs = Math.max(retryMs, ...verdicts.map(({ retryAfter }) => retryAfter.ms));
  }

  const limits = accounts.flatMap(quotasOf);
  return {
    allowed: !refusal,
    id: call.id,
    retryAfter: { ms: retryMs },
    limits,
    headers: rateLimitHeaders(limits, refusal ? retryMs : null),
    async settle(key, amount) {
      const wanted = identity(withPrefix(driver.keyPrefix, key));
      const account = accounts.find((candidate) => identity(candidate.key) === wanted);
      if (!account) throw new RangeError(`the reservation has no budget with the key '${key}'`);
      if (refusal) throw new ExpsetError("a refused call has nothing to settle");
      await call.settle(account, amount);
    },
    refund: () => call.refund(refusal ? [] : accounts),
  };
}
