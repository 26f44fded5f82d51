import { inspect } from "node:util";

const MS_PER = { ms: 1, seconds: 1000, minutes: 60_000, hours: 3_600_000, days: 86_400_000 };
type Unit = keyof typeof MS_PER;

/** A number with its unit, as in `{ seconds: 30 }`. */
export type Duration = { [U in Unit]: Readonly<Record<U, number>> }[Unit];

/** The ttl of a member that never expires. */
export const FOREVER: { readonly ms: number } = Object.freeze({ ms: Infinity });

/** The deadline of a member that never expires: the latest possible date. */
export const NEVER = new Date(8.64e15);

/** Several units add up, as in `{ minutes: 1, seconds: 30 }`. */
export function toMs(duration: Duration): number {
  const parts = Object.entries(duration ?? {});
  const known = ([unit, amount]: [string, unknown]) =>
    Object.hasOwn(MS_PER, unit) && typeof amount === "number";
  if (parts.length === 0 || !parts.every(known)) {
    throw new TypeError(`a duration needs its unit, as in { seconds: 30 }: ${inspect(duration)}`);
  }
  return parts.reduce((sum, [unit, amount]) => sum + amount * MS_PER[unit as Unit], 0);
}

/** A duration that may be zero, in ms. One that is left out is zero. */
export function optionalMs(name: string, duration: Duration = { ms: 0 }): number {
  if (toMs(duration) >= 0) return toMs(duration);
  throw new RangeError(`${name} must be zero or more: ${inspect(duration)}`);
}

export function timeoutMs(timeout: Duration = { seconds: 10 }): number {
  if (toMs(timeout) > 0) return toMs(timeout);
  throw new RangeError(`timeout must be above zero: ${inspect(timeout)}`);
}

export function toSeconds(duration: Duration): string {
  const ms = toMs(duration);
  return ms === Infinity ? "inf" : String(ms / 1000);
}

export function toUnixMs(time: Date): number {
  if (!(time instanceof Date) || Number.isNaN(time.getTime())) {
    throw new TypeError(`a time must be a valid Date: ${inspect(time)}`);
  }
  return time.getTime();
}

/** A smaller step of the wall clock is rounding, or drift. */
const SMALLEST_SUSPENSION_MS = 20;
let wallOffset = Infinity;
let suspendedMs = 0;

/**
 * The monotonic clock, in ms. That one stands still while the machine is suspended, so each step
 * forward of the wall clock is added to it.
 */
export function now(): number {
  const before = performance.now();
  const offset = Date.now() - before;
  const after = performance.now();
  // If the thread was held up between the readings, they cannot be compared.
  if (after - before > SMALLEST_SUSPENSION_MS / 4) return now();
  if (offset - wallOffset > SMALLEST_SUSPENSION_MS) suspendedMs += offset - wallOffset;
  wallOffset = offset;
  return after + suspendedMs;
}

/** Like `setTimeout`, except that a delay too long for it never ends. */
export const timerFor = (ms: number, action: () => void): NodeJS.Timeout | undefined =>
  ms < 2 ** 31 ? setTimeout(action, Math.max(0, Math.ceil(ms))) : undefined;

/** Waits for a promise for at most `ms`, and then gives undefined. */
export function within<T>(promise: Promise<T>, ms: number): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = timerFor(ms, () => resolve(undefined));
    promise.finally(() => clearTimeout(timer)).then(resolve, reject);
  });
}
