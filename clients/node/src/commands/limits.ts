// The commands for rate limits and budgets.
import {
  encode,
  flag,
  optionalMs,
  randomId,
  toWire,
  valued,
  type Argument,
  type Data,
  type Wire,
} from "../arguments.js";
import type { Question } from "../helpers/wait.js";
import { isOne, timeLeft, type Reply } from "../replies.js";
import { toSeconds } from "../time.js";
import type { AllowOptions, Budget, Limit, MAllowOptions, MVerdict, Verdict } from "../types.js";
import { Writes } from "./writes.js";

const AMOUNT = { cost: valued("COST"), weight: valued("WEIGHT") };
const MODE = { id: valued("ID"), peek: flag("PEEK"), force: flag("FORCE") };

const pairs = (limits: Limit | Limit[]): Argument[] =>
  [limits].flat().flatMap(({ limit, window }) => [limit, toSeconds(window)]);

function clause(budget: Budget): Argument[] {
  const given = encode(budget, { ...AMOUNT, key: () => [], limits: () => [] });
  if (given.length > 2) throw new TypeError("a budget has a cost or a weight, not both");
  return [...(given.length > 0 ? given : ["COST", 1]), ...pairs(budget.limits)];
}

/** `keys` are the budgets' keys as the server knows them. */
export function allowing(
  keys: Wire[],
  budgets: Budget[],
  options: Omit<MAllowOptions, "wait">,
): Question {
  if (keys[0] === undefined) throw new TypeError("expected at least one budget");
  const head = [keys.length, ...keys, ...encode(options, MODE)].map(toWire);
  const clauses = budgets.flatMap(clause).map(toWire);
  return {
    key: keys[0],
    names: [toWire(options.id ?? "")],
    words: (wait) => ["EXPSET.MALLOW", ...head, ...wait, ...clauses],
    isGrant: ([allowed]) => isOne(allowed),
  };
}

export const toMVerdict = ([allowed, retry, limits]: Reply): MVerdict => ({
  allowed: isOne(allowed),
  retryAfter: { ms: timeLeft(retry) },
  limits: limits.map(([used, ownRetry, next, reset]: Reply) => ({
    used: Number(used),
    retryAfter: { ms: timeLeft(ownRetry) },
    nextAfter: { ms: timeLeft(next) },
    resetAfter: { ms: timeLeft(reset) },
  })),
});

export abstract class Limits<T> extends Writes<T> {
  /** A sliding-window rate limit: the call passes all limits or none. Test the result's `allowed`. */
  async allow(key: Data, limits: Limit | Limit[], options: AllowOptions = {}): Promise<Verdict> {
    const rest = encode(options, { ...AMOUNT, ...MODE });
    const reply = await this.write("ALLOW", key, ...pairs(limits), ...rest);
    return {
      allowed: isOne(reply[0]),
      remaining: Number(reply[1]),
      retryAfter: { ms: timeLeft(reply[2]) },
      resetAfter: { ms: timeLeft(reply[3]) },
    };
  }

  /** Like `allow`, over several keys of one slot: the call is recorded in all or none. */
  async mAllow(budgets: Budget[], { wait, ...options }: MAllowOptions = {}): Promise<MVerdict> {
    const keys = budgets.map(({ key }) => this.prefixed(key));
    const waitMs = optionalMs("wait", wait);
    if (waitMs > 0) options.id ??= randomId();
    return toMVerdict(await this.ask(allowing(keys, budgets, options), waitMs));
  }

  /** Replaces a call's cost or weight, and 0 refunds it. False if the key has no such call. */
  async settle(key: Data, id: Data, amount: number): Promise<boolean> {
    return isOne(await this.write("SETTLE", key, id, amount));
  }
}
