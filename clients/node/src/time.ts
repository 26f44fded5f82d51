import { setTimeout as sleep } from "node:timers/promises";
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

export class NoReplyError extends Error {
  constructor(ms: number) {
    super(`no reply from the server within ${Math.round(ms)} ms`);
  }
}

/** Waits for a promise, unless the time runs out or the signal aborts first. */
export function within<T>(promise: Promise<T>, ms: number, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const settle = (outcome: () => void) => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
      outcome();
    };
    const abort = () => settle(() => reject(signal?.reason));
    const timeOut = () => settle(() => reject(new NoReplyError(ms)));
    const timer = setTimeout(timeOut, timerDelay(ms));
    promise.then(
      (value) => settle(() => resolve(value)),
      (error) => settle(() => reject(error)),
    );
    signal?.addEventListener("abort", abort);
    if (signal?.aborted) abort();
  });
}

/** Sleeps, and resolves to false if the signal cut that short. */
export const pause = (ms: number, signal?: AbortSignal): Promise<boolean> =>
  sleep(timerDelay(ms), true, { signal }).catch(() => false);

/** A timer of more than 24 days would fire at once. */
export const timerDelay = (ms: number) => Math.max(0, Math.min(ms, 2 ** 31 - 1));

const THROTTLE_MS = 100;

/** Ignores calls that closely follow one that it passed on. */
export function throttled<Given>(action: (given: Given) => unknown): (given: Given) => void {
  let last = -Infinity;
  return (given) => {
    if (performance.now() - last < THROTTLE_MS) return;
    last = performance.now();
    action(given);
  };
}
