// Gets a claim granted, and started only while its ttl is sure to be running.
import { hostname } from "node:os";
import { randomId } from "../arguments.js";
import { acquiring } from "../commands/writes.js";
import { HoldLostError, NotReplicatedError, UnavailableError } from "../errors.js";
import type { Retry } from "../parts/retry.js";
import { isOne, numberOrNull, type Reply } from "../replies.js";
import { now, within } from "../time.js";
import type { Claim } from "./claim.js";
import { CANCEL_MS, ask, type Question } from "./wait.js";

/** A grant can lapse before its reply arrives. */
const GRANTS_TO_TRY = 3;
const LONGEST_REPLICATION_MS = 5000;
const HOST = hostname();

export function defaultHolder(): string {
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
  return [HOST, process.pid, time, randomId().slice(-16)].join(":");
}

/** Returns the token, or null for a refusal. Unless it starts the claim, it leaves nothing. */
export async function enter(claim: Claim, signal?: AbortSignal): Promise<number | null> {
  const [{ terms }, startedAt] = [claim, now()];
  let retry: Retry | undefined;
  let deadline = startedAt + terms.timeoutMs;
  let mayHold = false;
  /** A write on the replicas' connection, which a release would not be ordered after. */
  let replicating: Promise<unknown> | undefined;

  /** The steps share one deadline, which being in line may have moved. */
  function step(ownDeadline?: number): Retry {
    deadline = Math.max(deadline, retry?.deadline ?? 0);
    return (retry = claim.retry({ deadline: ownDeadline ?? deadline, signal }));
  }

  function question(): Question {
    const { key, member, holder, value, maxCard, ttlMs, atLeastMs, atMostMs } = terms;
    const ms = Math.max(Math.min(ttlMs, atMostMs), atLeastMs);
    return acquiring(key, member, { ms }, holder, { value, maxCard });
  }

  async function grant(): Promise<number | null> {
    if (!terms.isLease) return claim.hasJoined(await step().send(() => claim.joining())) ? 0 : null;
    const token = await ask(step(), question(), startedAt + terms.waitMs, terms.timeoutMs);
    mayHold ||= token !== null;
    return numberOrNull(token !== null && terms.replicas > 0 ? await replicate() : token);
  }

  async function replicate(): Promise<Reply> {
    const { words } = question();
    const limitMs = Math.min(terms.ttlMs / 2, LONGEST_REPLICATION_MS);
    const turns = step(now() + limitMs);
    deadline += limitMs;
    let [token, copies]: Reply[] = [null, 0];
    try {
      return await turns.run(async (node) => {
        while (!turns.hasEnded) {
          [token, copies] = await node.replicate(terms.replicas, (connection) => {
            return (replicating = turns.write(connection, () => words([])));
          });
          if (token === null || Number(copies) >= terms.replicas) return token;
        }
      });
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw error;
      const reached = `reached ${copies} of ${terms.replicas} replicas in ${limitMs} ms`;
      const cause = turns.lastFailure;
      throw new NotReplicatedError(`the lease on ${claim.subject} ${reached}`, { cause });
    }
  }

  async function start(): Promise<number | null> {
    for (let round = 0; round < GRANTS_TO_TRY; round++) {
      if (round > 0 && terms.waitMs > 0) {
        // A late message about the old grant must not pass for the new wait's.
        await undo(0);
        terms.holder = defaultHolder();
        if (terms.helper === "semaphore") terms.member = terms.holder;
      }
      const token = await grant();
      if (token === null) return null;
      mayHold = true;
      claim.granted(retry!.sentAt);
      const isStale = now() - retry!.sentAt > terms.ttlMs / 3;
      if (isStale && !isOne(await step().send(() => claim.renewing()))) continue;
      signal?.throwIfAborted();
      if (claim.start(retry!.sentAt)) return token;
    }
    throw new HoldLostError(`the ttl of ${claim.subject} ran out before the server confirmed it`);
  }

  /** A release ends a wait and a grant alike. The caller stays for it for `stayMs` at most. */
  async function undo(stayMs: number): Promise<void> {
    if (!mayHold && !retry?.uncertain) return;
    await within(claim.release({ after: replicating }), stayMs).catch(() => {});
  }

  const waited = () => ({ ms: now() - startedAt });
  try {
    const token = await start();
    if (token === null) await undo(CANCEL_MS);
    claim.tell({ kind: token === null ? "refused" : "granted", waited: waited() });
    return token;
  } catch (error) {
    const isLate = error instanceof UnavailableError;
    if (isLate) claim.tell({ kind: "unavailable", waited: waited(), error });
    await undo(isLate ? 0 : CANCEL_MS);
    throw error;
  }
}
