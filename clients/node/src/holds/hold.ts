// Runs a block under a hold, a lock or a semaphore.
import {
  checkOptions,
  optionalMs,
  randomName,
  toWire,
  type Data,
  type Wire,
} from "../arguments.js";
import type { Driver } from "../driver.js";
import { sessionOf } from "../session.js";
import { homeOf } from "../session/home.js";
import { toMs, type Duration } from "../time.js";
import { Claim, type Terms } from "./claim.js";
import { Entering, type Admission } from "./entering.js";
import { Handle, type Hold } from "./handle.js";

interface CommonOptions {
  ttl: Duration;
  value?: Data;
  /** Cancels the entering. Once the block runs, it aborts the block's own signal. */
  signal?: AbortSignal;
}

export interface HoldOptions extends CommonOptions {
  nx?: boolean;
  maxCard?: number;
  /** A random name by default. */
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

export type Block<Given, Result> = (given: Given) => Result | Promise<Result>;

interface Plan {
  terms: Terms;
  holder: Data;
  admission: Admission;
  signal: AbortSignal | undefined;
}

const COMMON = ["ttl", "value", "signal"];

function termsOf(key: Wire, member: Data, holder: Data, options: HoldOptions): Terms {
  const [ttlMs, lingerMs] = [toMs(options.ttl), optionalMs("linger", options.linger)];
  if (ttlMs === Infinity) throw new RangeError("a hold needs a ttl that ends");
  if (!(ttlMs > 0)) throw new RangeError(`invalid ttl of ${ttlMs} ms: must be above zero`);
  if (lingerMs === Infinity) throw new RangeError("linger must end");
  const { value, maxCard, rejoin = false } = options;
  return {
    key,
    member: toWire(member),
    holder: toWire(holder),
    ttlMs,
    value: value === undefined ? undefined : toWire(value),
    maxCard,
    lingerMs,
    rejoin,
  };
}

export function planHold(key: Wire, member: Data, options: HoldOptions): Plan {
  checkOptions(options, [...COMMON, "nx", "maxCard", "holder", "linger", "rejoin"]);
  const { nx = false, holder = randomName(), signal } = options;
  if (nx && options.rejoin) throw new TypeError("a lease cannot rejoin: drop nx or rejoin");
  const admission = { by: "ADD", nx, holderIsNew: options.holder === undefined } as const;
  return { terms: termsOf(key, member, holder, options), holder, admission, signal };
}

/** A lock names its member. A semaphore has `slots`, and each contender is a member of its own. */
export function planLease(
  key: Wire,
  place: { member: Data } | { slots: number },
  options: LeaseOptions,
): Plan {
  checkOptions(options, [...COMMON, "wait", "replicas"]);
  const { replicas = 0, signal } = options;
  const holder = randomName();
  if (!Number.isInteger(replicas) || replicas < 0)
    throw new RangeError(`replicas must be a whole number: ${replicas}`);
  if ("slots" in place && !(Number.isInteger(place.slots) && place.slots > 0)) {
    throw new RangeError(`slots must be a whole number above zero: ${place.slots}`);
  }
  const terms =
    "slots" in place
      ? termsOf(key, randomName(), holder, { ...options, maxCard: place.slots })
      : termsOf(key, place.member, holder, options);
  const admission = { by: "ACQUIRE", waitMs: optionalMs("wait", options.wait), replicas } as const;
  return { terms, holder, admission, signal };
}

export async function holding<Given extends Hold, Result>(
  driver: Driver,
  { terms, holder, admission, signal }: Plan,
  block: Block<Given, Result>,
): Promise<Result> {
  if (typeof block !== "function") throw new TypeError("expected a function to run as the block");
  const claim = new Claim(sessionOf(driver), terms, await homeOf(driver, terms.key, signal));
  const handle = new Handle(claim, holder, await new Entering(claim, admission, signal).run());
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
    await claim.end();
  }
  if (claim.loss) throw claim.loss;
  return result;
}
