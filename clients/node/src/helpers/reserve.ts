// A charge to several budgets, as its caller sees it.
import { checkOptions, identity, type Data } from "../arguments.js";
import type { Budget, Usage } from "../commands/limits.js";
import { ExpsetError, UnavailableError } from "../errors.js";
import { tell, type CallOptions, type Context, type ObservedEvent } from "../session.js";
import { now, optionalMs, timeoutMs, toMs, within, type Duration } from "../time.js";
import { Charge, type Account } from "./charge.js";

const DEFAULT_TIMEOUT = { seconds: 5 };

/** `name` is what the headers call it, in printable ASCII. They never show the key. */
export type NamedBudget = Budget & { name?: string };
/** One limit of a reservation. */
export type Quota = Usage & {
  name: string;
  limit: number;
  window: { ms: number };
  remaining: number;
};
type Amounts = Record<string, number> | Map<Data, number>;

/** `signal` also refunds what the call may have charged. */
export interface ReserveOptions extends CallOptions {
  /** How long to wait for room. FOREVER is allowed. */
  wait?: Duration;
  /** What to do after `timeout`. The default is "raise", which throws UnavailableError. */
  whenDown?: "raise" | "allow" | "refuse";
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
  settle(amounts: Amounts): Promise<boolean>;
  /** Takes the call back from every budget. */
  refund(): Promise<boolean>;
}

function quotasOf({ budget, name, usage }: Account & { name: string }): Quota[] {
  const limits = [budget.limits].flat();
  return usage.map((own, index) => ({
    name: limits.length > 1 ? `${name}-${index + 1}` : name,
    limit: limits[index]!.limit,
    window: { ms: toMs(limits[index]!.window) },
    remaining: Math.max(0, limits[index]!.limit - own.used),
    ...own,
  }));
}

/** As the IETF's RateLimit draft has them. `retryMs` is null for a call that was allowed. */
function headersOf(quotas: Quota[], retryMs: number | null): Record<string, string> {
  // Rounded up, so that a caller who obeys is not refused again.
  const seconds = (...ms: number[]) => Math.ceil(Math.min(...ms) / 1000);
  // For printable ASCII, JSON quotes a string as HTTP's structured fields do.
  const list = (details: (quota: Quota) => string) =>
    quotas.map((quota) => JSON.stringify(quota.name) + details(quota)).join(", ");
  const headers = {
    "RateLimit-Policy": list(({ limit, window }) => `;q=${limit};w=${seconds(window.ms)}`),
    RateLimit: list((it) => `;r=${it.remaining};t=${seconds(it.nextAfter.ms, it.window.ms)}`),
    "Retry-After": Number.isFinite(retryMs) ? String(Math.max(1, seconds(retryMs!))) : "",
  };
  return Object.fromEntries(Object.entries(headers).filter(([, value]) => value));
}

export async function reserve(context: Context, budgets: NamedBudget[], options: ReserveOptions) {
  checkOptions(options, ["wait", "timeout", "whenDown", "signal"]);
  const { whenDown = "raise", timeout = context.timeout ?? DEFAULT_TIMEOUT, signal } = options;
  if (!["raise", "allow", "refuse"].includes(whenDown)) {
    throw new TypeError(`whenDown must be "raise", "allow" or "refuse": ${whenDown}`);
  }
  if (budgets.length === 0) throw new TypeError("expected at least one budget");
  const accounts = budgets.map(({ name, ...budget }, index): Account & { name: string } => {
    name ??= `budget${index + 1}`;
    if (!/^[ -~]+$/.test(name)) throw new TypeError("a budget's name must be printable ASCII");
    return { key: context.session.driver.prefixed(budget.key), budget, name, usage: [] };
  });
  const terms = { waitMs: optionalMs("wait", options.wait), timeoutMs: timeoutMs(timeout), signal };
  const [charge, startedAt] = [new Charge(context.session, terms), now()];
  function report(event: ObservedEvent) {
    const waited = { ms: now() - startedAt };
    tell(context.observer, { helper: "reserve", key: budgets[0]!.key, waited, ...event });
  }

  let checked = true;
  const retryMs = await charge.make(accounts).catch((error) => {
    if (error instanceof UnavailableError) report({ kind: "unavailable", error });
    if (!(error instanceof UnavailableError) || whenDown === "raise") throw error;
    checked = false;
    return whenDown === "allow" ? null : 1000;
  });
  const allowed = retryMs === null;
  if (checked) report({ kind: allowed ? "granted" : "refused" });

  /** Starts all the settlements before it waits for any. */
  async function settle(amounts: [Data, number][]): Promise<boolean> {
    const chosen = amounts.map(([key, amount]) => {
      const account = accounts.find(({ budget }) => identity(budget.key) === identity(key));
      if (!account) throw new RangeError(`the reservation has no budget with the key '${key}'`);
      if (/^\d+$/.test(`${amount}`)) return [account, Number(amount)] as const;
      throw new RangeError(`the amount for '${key}' must be a whole number: ${amount}`);
    });
    if (!checked) return false;
    if (!allowed) throw new ExpsetError("a refused call has nothing to settle");
    const all = Promise.all(chosen.map((pair) => charge.settle(...pair)));
    const outcomes = await within(all, terms.timeoutMs);
    if (outcomes || whenDown !== "raise") return outcomes?.every(Boolean) ?? false;
    const [late] = chosen.find(([{ settling }]) => !settling?.hasEnded) ?? chosen[0]!;
    throw new UnavailableError(late.key, late.settling?.lastFailure);
  }

  const limits = checked ? accounts.flatMap(quotasOf) : [];
  const reservation: Reservation = {
    allowed,
    checked,
    id: charge.id,
    retryAfter: { ms: retryMs ?? 0 },
    limits,
    headers: headersOf(limits, retryMs),
    settle(which: Data | Amounts, amount?: number) {
      if (typeof which !== "object" || which instanceof Uint8Array)
        return settle([[which, amount!]]);
      return settle(which instanceof Map ? [...which] : Object.entries(which));
    },
    refund: async () => allowed && settle(budgets.map(({ key }) => [key, 0])),
  };
  return reservation;
}
