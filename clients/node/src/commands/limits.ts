// The commands for rate limits and budgets.
import { count, data, encode, flag, randomId, toWire } from "../arguments.js";
import type { Data, OptionsOf, Wire } from "../arguments.js";
import type { Driver } from "../driver.js";
import type { Question } from "../helpers/wait.js";
import { isOne, timeLeft, type Reply } from "../replies.js";
import { optionalMs, toSeconds, type Duration } from "../time.js";
import { Writes } from "./writes.js";

const AMOUNT = { cost: count("COST"), weight: count("WEIGHT") };
const MODE = { id: data("ID"), peek: flag("PEEK"), force: flag("FORCE") };

export type Limit = { limit: number; window: Duration };
/** One key's limits, and what a call counts there: a cost of 1 by default. */
export type Budget = { key: Data; limits: Limit | Limit[] } & OptionsOf<typeof AMOUNT>;
export type AllowOptions = OptionsOf<typeof AMOUNT & typeof MODE>;
export type MAllowOptions = OptionsOf<typeof MODE> & { wait?: Duration };
export type Verdict = ReturnType<typeof toVerdict>;
export type MVerdict = ReturnType<typeof toMVerdict>;
/** One limit's window after a call. */
export type Usage = MVerdict["limits"][number];

const pairs = (limits: Limit | Limit[]): Wire[] =>
  [limits].flat().flatMap(({ limit, window }) => [toWire(limit), toSeconds(window)]);

function clause(budget: Budget): Wire[] {
  const given = encode(budget, { ...AMOUNT, key: () => [], limits: () => [] });
  if (given.length > 2) throw new TypeError("a budget has a cost or a weight, not both");
  return [...(given.length > 0 ? given : ["COST", "1"]), ...pairs(budget.limits)];
}

export function allowing(driver: Driver, budgets: Budget[], options: MAllowOptions): Question {
  const keys = budgets.map(({ key }) => driver.prefixed(key));
  if (keys[0] === undefined) throw new TypeError("expected at least one budget");
  const [mode, clauses] = [encode(options, MODE), budgets.flatMap(clause)];
  const id = toWire(options.id ?? "");
  return {
    key: keys[0],
    names: [id],
    undo: keys.map((key) => ["EXPSET.SETTLE", key, id, "0"]),
    words: (wait) => ["EXPSET.MALLOW", `${keys.length}`, ...keys, ...mode, ...wait, ...clauses],
    isGrant: ([allowed]) => isOne(allowed),
  };
}

const toVerdict = ([allowed, remaining, retry, reset]: Reply) => ({
  allowed: isOne(allowed),
  remaining: Number(remaining),
  retryAfter: { ms: timeLeft(retry) },
  resetAfter: { ms: timeLeft(reset) },
});

export const toMVerdict = ([allowed, retry, limits]: [Reply, Reply, Reply[]]) => ({
  allowed: isOne(allowed),
  /** Infinite if the call can never pass. */
  retryAfter: { ms: timeLeft(retry) },
  limits: limits.map(([used, ownRetry, next, reset]) => ({
    used: Number(used),
    retryAfter: { ms: timeLeft(ownRetry) },
    /** Until its oldest call ages out. */
    nextAfter: { ms: timeLeft(next) },
    /** Until its newest call ages out. */
    resetAfter: { ms: timeLeft(reset) },
  })),
});

export abstract class Limits<T> extends Writes<T> {
  /** A sliding-window rate limit: the call passes all limits or none. Test the result's `allowed`. */
  async allow(key: Data, limits: Limit | Limit[], options: AllowOptions = {}): Promise<Verdict> {
    const args = [...pairs(limits), ...encode(options, { ...AMOUNT, ...MODE })];
    return toVerdict(await this.write("ALLOW", key, args));
  }

  /** Like `allow`, over several keys of one slot: the call is recorded in all or none. */
  async mAllow(budgets: Budget[], { wait, ...options }: MAllowOptions = {}): Promise<MVerdict> {
    const waitMs = optionalMs("wait", wait);
    if (waitMs > 0) options.id ??= randomId();
    return toMVerdict(await this.ask(allowing(this.driver, budgets, options), waitMs));
  }

  /** Replaces a call's cost or weight, and 0 refunds it. False if the key has no such call. */
  async settle(key: Data, id: Data, amount: number): Promise<boolean> {
    return isOne(await this.write("SETTLE", key, [id, amount]));
  }
}
