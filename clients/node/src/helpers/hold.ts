// Runs a block under a hold, a lock or a semaphore.
import { hostname } from "node:os";
import {
  checkOptions,
  optionalMs,
  randomId,
  timeoutMs,
  toWire,
  withPrefix,
  type Data,
} from "../arguments.js";
import { HoldRefusedError } from "../errors.js";
import { DEFAULT_TIMEOUT_MS, type Context } from "../session.js";
import { toMs, type Duration } from "../time.js";
import { Claim, type Terms } from "./claim.js";
import { Entering } from "./entering.js";
import { Handle, type Hold } from "./handle.js";

const HOST = hostname();

interface CommonOptions {
  ttl: Duration;
  value?: Data;
  /** How long to try to reach the server. */
  timeout?: Duration;
  /** Cancels the entering. Once the block runs, it aborts the block's own signal. */
  signal?: AbortSignal;
}

export interface HoldOptions extends CommonOptions {
  nx?: boolean;
  maxCard?: number;
  /** By default it has the host, the process, the time and a random part. */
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

export type Options = HoldOptions & LockOptions;
/** A semaphore has slots, and each contender is a member of its own. */
export type Place =
  { helper: "hold" | "lock"; member: Data } | { helper: "semaphore"; slots: number };

const COMMON = ["ttl", "value", "timeout", "signal"];
const OPTIONS = {
  hold: [...COMMON, "nx", "maxCard", "holder", "linger", "rejoin"],
  lock: [...COMMON, "wait", "replicas", "atLeast", "atMost"],
  semaphore: [...COMMON, "wait", "replicas"],
};

function defaultHolder(): string {
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
  return [HOST, process.pid, time, randomId().slice(-16)].join(":");
}

function termsOf(context: Context, key: Data, place: Place, options: Options): Terms {
  checkOptions(options, OPTIONS[place.helper]);
  const { value, replicas = 0, rejoin = false } = options;
  const holder = toWire(options.holder ?? defaultHolder());
  const terms: Terms = {
    helper: place.helper,
    givenKey: key,
    key: withPrefix(context.session.driver.keyPrefix, key),
    member: "slots" in place ? holder : toWire(place.member),
    holder,
    value: value === undefined ? undefined : toWire(value),
    maxCard: "slots" in place ? place.slots : options.maxCard,
    rejoin,
    ttlMs: toMs(options.ttl),
    lingerMs: optionalMs("linger", options.linger),
    atLeastMs: optionalMs("atLeast", options.atLeast),
    atMostMs: options.atMost === undefined ? Infinity : toMs(options.atMost),
    timeoutMs: timeoutMs(options.timeout ?? context.timeout, DEFAULT_TIMEOUT_MS),
  };
  const { ttlMs, lingerMs, atLeastMs, atMostMs } = terms;
  if (options.nx && rejoin) throw new TypeError("a lease cannot rejoin: drop nx or rejoin");
  for (const [isRight, complaint] of [
    [ttlMs > 0, `invalid ttl of ${ttlMs} ms: must be above zero`],
    [ttlMs < Infinity, "a hold needs a ttl that ends"],
    [lingerMs + atLeastMs < Infinity, "linger and atLeast must end"],
    [atMostMs > 0 && atMostMs >= atLeastMs, "atMost must be above zero, and no less than atLeast"],
    [Number.isInteger(replicas) && replicas >= 0, "replicas must be a whole number"],
    [
      !("slots" in place) || (Number.isInteger(place.slots) && place.slots > 0),
      "slots must be a whole number above zero",
    ],
  ] as const) {
    if (!isRight) throw new RangeError(complaint);
  }
  return terms;
}

export type Attempt<Result> = { acquired: true; result: Result } | { acquired: false };

export async function holding<Given extends Hold, Result>(
  context: Context,
  key: Data,
  place: Place,
  options: Options,
  block: Block<Given, Result>,
): Promise<Attempt<Result>> {
  if (typeof block !== "function") throw new TypeError("expected a function to run as the block");
  const claim = new Claim(context, termsOf(context, key, place, options));
  const token = await new Entering(claim, options).run();
  if (token === null) return { acquired: false };
  const handle = new Handle(claim, options.holder ?? claim.terms.holder, token);
  const { signal } = options;
  signal?.addEventListener("abort", handle);
  let result: Result;
  try {
    signal?.throwIfAborted();
    if (!claim.isHeld() && claim.loss) throw claim.loss;
    result = await block(handle as Hold as Given);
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
  const why = member === undefined ? "" : `'${member}' in '${key}' is taken, or `;
  throw new HoldRefusedError(`${why}'${key}' is full`);
}
