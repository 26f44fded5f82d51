// Asks for a lease or a budget, and if need be waits for it in the server's line, by the inbox.
import { waitClause, type Wire } from "../arguments.js";
import type { Words } from "../driver.js";
import { isAsk, type Retry } from "../parts/retry.js";
import type { Inbox } from "../parts/inbox.js";
import type { Node } from "../parts/router.js";
import { isWaiting, type Reply } from "../replies.js";
import { now } from "../time.js";

/** How long a cancelled caller stays for its release, so that a program that ends has sent it. */
export const CANCEL_MS = 1000;

/** An ACQUIRE or a MALLOW, which is granted once, however often it is sent. */
export interface Question {
  key: Wire;
  /** Its member and holder, or its ID. */
  names: readonly Wire[];
  words(waitOptions: Wire[]): Words;
  isGrant(reply: Reply): boolean;
}

/**
 * Waits until `end` at most. Afterwards `retry.sentAt` is no later than the grant. Once the call
 * has been in line, it tries to reach the server until `lastDeadline`.
 */
export async function ask(
  retry: Retry,
  { key, names, words, isGrant }: Question,
  end: number,
  lastDeadline: number,
): Promise<Reply> {
  const { ReplyError } = retry.session.driver;
  const plain = () => words([]);
  let first: { inbox: Inbox; sentAt: number } | undefined;
  let unregister: (() => void) | undefined;

  const wait = (node: Node, inbox: Inbox, name: string) =>
    new Promise((resolve, reject) => {
      let isInLine = false;
      unregister = inbox.addWait([key, ...names], {
        end: reject,
        receive(_kind, [reply, waitedMs]) {
          // It can also be the outcome of an earlier try, while this one is still unsent.
          if (first?.inbox !== inbox) return;
          if (isInLine) retry.unanswered--;
          if (Buffer.isBuffer(reply)) return reject(new ReplyError(String(reply)));
          retry.sentAt = first.sentAt + Number(waitedMs);
          resolve(reply);
        },
      });
      const waiting = () => {
        if (first?.inbox !== inbox) first = { inbox, sentAt: retry.sentAt };
        return words([...waitClause(Math.max(1, Math.ceil(end - now()))), "INBOX", name]);
      };
      retry.write(node.commands, waiting).then((reply) => {
        if (!isWaiting(reply)) return resolve(reply);
        isInLine = true;
        retry.unanswered++;
        retry.failures = 0;
        retry.giveUpAt(lastDeadline);
      }, reject);
    });

  async function attempt(node: Node): Promise<Reply> {
    if (end - now() < 1) return retry.writeOrFollow(node, plain);
    const { inbox } = node;
    // Both connections open side by side.
    void node.commands;
    try {
      const name = await inbox.name;
      return retry.hasEnded ? undefined : await wait(node, inbox, name);
    } catch (error) {
      inbox.check(error);
      node.survives(error);
      if (!isAsk(error)) throw error;
      // A key in mid-migration has no line.
      const reply = await retry.follow(plain);
      if (isGrant(reply)) return reply;
      retry.giveUpAt(lastDeadline);
      throw error;
    } finally {
      unregister?.();
    }
  }

  return retry.run(attempt).finally(() => unregister?.());
}
