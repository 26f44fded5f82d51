// Waiting in the server's queue, on a connection that nothing else needs.
import type { Arguments } from "../arguments.js";
import type { Driver } from "../driver.js";
import { ModuleNotLoadedError, says } from "../errors.js";
import type { Reply } from "../replies.js";
import { NoReplyError, pause, within } from "../time.js";
import { homeOf } from "./home.js";
import { Link, SILENCE_MS } from "./link.js";
import type { Links, Target } from "./links.js";
import { GIVE_UP_MS, isTransient, resend, type Resending } from "./resend.js";

const ASK_EVERY_MS = 1000;
const REQUEUE_MS = 100;
/** How long after the wait's end the server's own refusal may come. */
const GRACE_MS = 250;
const UNDO_AGAIN_MS = [250, 1000, 4000];

/** A command that is granted once, however often it is sent. */
export interface Request extends Omit<Resending, "until" | "retries"> {
  command: string;
  args: Arguments;
  waitMs: number;
  isGranted(reply: Reply): boolean;
}

const isTransientOrReload: typeof isTransient = (driver, error) =>
  isTransient(driver, error) || (error instanceof ModuleNotLoadedError && !driver.isClosed());

/**
 * Asks, and if refused waits its turn. A connection that waits looks just like one that is dead,
 * so meanwhile it asks again now and then, which finds a grant whose reply was lost.
 */
export async function request(links: Links, target: Target, wanted: Request): Promise<Reply> {
  const { command, args, isGranted, signal } = wanted;
  const end = performance.now() + wanted.waitMs;
  const ask = (retries: typeof isTransient) => {
    const until = Math.max(end, performance.now() + GIVE_UP_MS);
    return resend(links, target, command, () => args(0), { ...wanted, until, retries });
  };
  let reply = await ask(isTransient);
  let link: Link | undefined;
  let turn: Promise<Reply> | undefined;
  try {
    while (!isGranted(reply) && performance.now() < end && !canNeverPass(reply)) {
      const leftMs = Math.ceil(end - performance.now());
      if (link?.retired || link?.node !== links.driver.nodeAt(target.home.slot)) {
        link?.close();
        link = new Link(links.driver, target.home);
        turn = undefined;
      }
      wanted.onDoubt?.();
      turn ??= link.send(command, args(leftMs), leftMs + SILENCE_MS);
      // It can fail while this loop is busy asking.
      turn.catch(() => {});
      try {
        reply = await within(turn, Math.min(ASK_EVERY_MS, leftMs + GRACE_MS), signal);
        if (isGranted(reply)) break;
      } catch (error) {
        signal?.throwIfAborted();
        if (!isTransientOrReload(links.driver, error)) throw error;
        if (error instanceof NoReplyError) {
          reply = await ask(isTransientOrReload);
          continue;
        }
      }
      // The wait has ended, perhaps early: by a failover, or by the operator for an upgrade.
      turn = undefined;
      await pause(Math.min(REQUEUE_MS, end - performance.now()), signal);
      reply = await ask(isTransientOrReload);
    }
    return reply;
  } finally {
    link?.close();
  }
}

/** MALLOW says so with a retry time of -1. */
const canNeverPass = (reply: Reply): boolean => Array.isArray(reply) && Number(reply[1]) < 0;

/** A request that was given up may still be on its way, and be granted after it was undone. */
export function undoAgainLater(driver: Driver, undo: () => Promise<unknown>): void {
  for (const ms of UNDO_AGAIN_MS) {
    setTimeout(() => driver.isClosed() || undo().catch(() => {}), ms).unref();
  }
}

/** For a bare command with WAIT, which would hold up all else on the user's connection. */
export async function waitAlone(
  driver: Driver,
  key: Target["key"],
  command: string,
  args: Arguments,
  waitMs: number,
): Promise<Reply> {
  const home = await homeOf(driver, key);
  const start = performance.now();
  for (;;) {
    const link = new Link(driver, home);
    const leftMs = Math.max(0, Math.ceil(start + waitMs - performance.now()));
    try {
      return await link.send(command, args(leftMs), leftMs + SILENCE_MS);
    } catch (error) {
      // Only a redirection shows that the command did not run.
      const redirected = says(error, /^(MOVED|ASK|TRYAGAIN) /);
      if (!redirected || performance.now() > start + Math.max(waitMs, GIVE_UP_MS)) throw error;
    } finally {
      link.close();
    }
    await pause(REQUEUE_MS);
  }
}
