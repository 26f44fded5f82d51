// Sends a command that is safe to repeat, until the server has answered it.
import type { Argument } from "../arguments.js";
import type { Driver } from "../driver.js";
import { ExpsetError, ModuleNotLoadedError, says } from "../errors.js";
import type { Reply } from "../replies.js";
import { NoReplyError, pause, within } from "../time.js";
import type { Links, Target } from "./links.js";

/** How long a helper tries to reach the server, where no ttl or wait decides that. */
export const GIVE_UP_MS = 10_000;
const FIRST_PAUSE_MS = 10;
const LONGEST_PAUSE_MS = 250;

const PASSING =
  /^(MOVED|ASK|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|READONLY|LOADING|UNBLOCKED|BUSY|ERR max number of clients)\b/;

/** Whether a bad network, a restart, a failover or a slot migration explains the error. */
export function isTransient(driver: Driver, error: unknown): boolean {
  if (driver.isClosed() || error instanceof ExpsetError || error instanceof TypeError) return false;
  return !driver.isReply(error) || says(error, PASSING);
}

/** What has worked before also waits out a reload of the module, and a server that is full. */
export function isOutage(driver: Driver, error: unknown): boolean {
  const passes = error instanceof ModuleNotLoadedError || says(error, /^(OOM|NOREPLICAS|MISCONF) /);
  return isTransient(driver, error) || (passes && !driver.isClosed());
}

export interface Resending {
  /** When to give up, by `performance.now()`. */
  until: number;
  /** How long to wait for the first reply before trying another connection. */
  patienceMs: number;
  signal?: AbortSignal | undefined;
  /** The errors that are worth another try. */
  retries?: typeof isTransient;
  /** Hears of each try that got no answer, and so may or may not have run. */
  onDoubt?: () => void;
}

export async function resend(
  links: Links,
  target: Target,
  command: string,
  args: () => Argument[],
  { until, patienceMs, signal, retries = isTransient, onDoubt }: Resending,
): Promise<Reply> {
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
    signal?.throwIfAborted();
    const link = links.to(target.home);
    const limitMs = Math.min(patienceMs, until - performance.now());
    let sent = false;
    try {
      // A command left queued on a slow link could run after its caller has undone it.
      if (!link.opened)
        await within(
          link.ready.catch(() => {}),
          limitMs,
          signal,
        );
      sent = link.opened || link.refused;
      return await within(links.send(link, target, command, args()), limitMs, signal);
    } catch (error) {
      const wasAnswered = links.driver.isReply(error) || error instanceof ModuleNotLoadedError;
      if (sent && !wasAnswered) onDoubt?.();
      signal?.throwIfAborted();
      if (error instanceof NoReplyError) {
        link.doubt(patienceMs);
        // The network may be slow and not dead.
        patienceMs *= 2;
      }
      if (performance.now() + pauseMs >= until || !retries(links.driver, error)) throw error;
    }
    await pause(pauseMs, signal);
  }
}
