// Runs a block under a hold, a lock or a semaphore.
import { checkOptions, toWire, type Data } from "../arguments.js";
import { HoldRefusedError } from "../errors.js";
import type { CallOptions, Context } from "../session.js";
import { optionalMs, timeoutMs, toMs, type Duration } from "../time.js";
import { Claim } from "./claim.js";
import { defaultHolder, enter } from "./enter.js";
import { Handle, type Lease } from "./handle.js";

/** Once the block runs, `signal` aborts the block's own. */
type CommonOptions = CallOptions & { ttl: Duration; value?: Data };

export interface HoldOptions extends CommonOptions {
  nx?: boolean;
  maxCard?: number;
  holder?: Data;
  /** How long the member stays after the block. */
  linger?: Duration;
  /** Takes a lost hold again, with its latest value. */
  rejoin?: boolean;
}

export interface LeaseOptions extends CommonOptions {
  /** How long to wait for its turn. FOREVER is allowed. */
  wait?: Duration;
  /** How many replicas must have the grant before it counts. */
  replicas?: number;
}

export interface LockOptions extends LeaseOptions {
  /** The lock stays taken this long from its grant, even if the block ends sooner. */
  atLeast?: Duration;
  /** Past this long from its grant, the lock is no longer renewed, and counts as lost. */
  atMost?: Duration;
}

export type Block<Given, Result> = (given: Given) => Result | Promise<Result>;
export type Attempt<Result> = { acquired: true; result: Result } | { acquired: false };
/** A semaphore has slots, and each contender is a member of its own. */
type Place = { helper: keyof typeof OPTIONS; key: Data; member?: Data; slots?: number };
type Options = HoldOptions & LockOptions;
export type Terms = ReturnType<typeof termsOf>;

const OPTIONS = {
  hold: ["nx", "maxCard", "holder", "linger", "rejoin"],
  lock: ["wait", "replicas", "atLeast", "atMost"],
  semaphore: ["wait", "replicas"],
};

function termsOf(context: Context, { helper, key, member, slots }: Place, options: Options) {
  checkOptions(options, ["ttl", "value", "timeout", "signal", ...OPTIONS[helper]]);
  const { value, replicas = 0, nx = false, rejoin = false, atMost } = options;
  const holder = toWire(options.holder ?? defaultHolder());
  const terms = {
    helper,
    givenKey: key,
    key: context.session.driver.prefixed(key),
    member: helper === "semaphore" ? holder : toWire(member!),
    holder,
    value: value === undefined ? value : toWire(value),
    maxCard: slots ?? options.maxCard,
    isLease: helper !== "hold" || nx,
    rejoin,
    replicas,
    ttlMs: toMs(options.ttl),
    waitMs: optionalMs("wait", options.wait),
    lingerMs: optionalMs("linger", options.linger),
    atLeastMs: optionalMs("atLeast", options.atLeast),
    atMostMs: atMost === undefined ? Infinity : toMs(atMost),
    timeoutMs: timeoutMs(options.timeout ?? context.timeout),
  };
  const { ttlMs, lingerMs, atLeastMs, atMostMs } = terms;
  if (nx && rejoin) throw new TypeError("a lease cannot rejoin: drop nx or rejoin");
  for (const [isRight, complaint] of [
    [ttlMs > 0 && ttlMs < Infinity, `a hold needs a ttl that ends, above zero: ${ttlMs} ms`],
    [lingerMs + atLeastMs < Infinity, "linger and atLeast must end"],
    [atMostMs > 0 && atMostMs >= atLeastMs, "atMost must be above zero, and no less than atLeast"],
    [Number.isInteger(replicas) && replicas >= 0, `replicas must be a whole number: ${replicas}`],
    [helper !== "semaphore" || slots! >= 1, `slots must be at least 1: ${slots}`],
  ] as const) {
    if (!isRight) throw new RangeError(complaint);
  }
  return terms;
}

export async function holding<Result>(
  context: Context,
  place: Place,
  options: Options,
  block: Block<Lease, Result>,
): Promise<Attempt<Result>> {
  if (typeof block !== "function") throw new TypeError("expected a function to run as the block");
  const claim = new Claim(context, termsOf(context, place, options));
  const { signal } = options;
  const token = await enter(claim, signal);
  if (token === null) return { acquired: false };
  const handle = new Handle(claim, token);
  signal?.addEventListener("abort", handle);
  let result: Result;
  try {
    signal?.throwIfAborted();
    if (!claim.isHeld() && claim.loss) throw claim.loss;
    result = await block(handle);
  } catch (error) {
    // Node's own functions wrap the signal's reason in an AbortError.
    throw claim.loss && error instanceof Error && error.cause === claim.loss ? claim.loss : error;
  } finally {
    signal?.removeEventListener("abort", handle);
    await claim.leave();
  }
  if (claim.loss) throw claim.loss;
  return { acquired: true, result };
}

export function resultOf<Result>(attempt: Attempt<Result>, key: Data, member?: Data): Result {
  if (attempt.acquired) return attempt.result;
  const taken = member === undefined ? "" : `'${member}' in '${key}' is taken, or `;
  throw new HoldRefusedError(`${taken}'${key}' is full`);
}
