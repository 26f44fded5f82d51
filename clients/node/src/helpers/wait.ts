// Asks for a lease or a budget, and if need be waits for it in the server's line, by the inbox.
import { waitClause, type Wire } from "../arguments.js";
import type { Words } from "../driver.js";
import type { Inbox } from "../parts/inbox.js";
import { isAsk, type Retry } from "../parts/retry.js";
import type { Node } from "../parts/router.js";
import { isWaiting, type Reply } from "../replies.js";
import { now } from "../time.js";

/** How long a cancelled caller stays for its release, so that a program that ends has sent it. */
export const CANCEL_MS = 1000;
/** How long a settlement, or the check on a node that is down, goes on in the background. */
export const BACKGROUND_MS = 60_000;

/** An ACQUIRE or a MALLOW, which is granted once, however often it is sent. */
export interface Question {
  key: Wire;
  /** Its member and holder, or its ID. */
  names: readonly Wire[];
  words(waitOptions: Wire[]): Words;
  isGrant(reply: Reply): boolean;
  /** The commands that end its wait, and give back its grant. */
  undo: Words[];
}

/**
 * Waits until `end` at most. Afterwards `retry.sentAt` is no later than the grant. Once the call
 * has been in line, it tries to reach the server until `timeoutMs` after `end`.
 */
export function ask(retry: Retry, question: Question, end: number, timeoutMs: number) {
  const { key, names, words, isGrant } = question;
  const { ReplyError } = retry.session.driver;
  let first: { inbox: Inbox; sentAt: number } | undefined;
  let unlisten: (() => void) | undefined;

  async function wait(node: Node): Promise<Reply> {
    const [inbox, commands] = [node.inbox(), node.commands()];
    const name = await inbox.name;
    if (retry.hasEnded) return undefined;
    return new Promise((resolve, reject) => {
      let inLine = 0;
      function receive(_kind: string, [reply, waitedMs]: Reply[]) {
        // Until this call has been written, an outcome is that of an earlier one with its name.
        if (first?.inbox !== inbox) return;
        retry.uncertain -= inLine;
        if (Buffer.isBuffer(reply)) return reject(new ReplyError(String(reply)));
        retry.sentAt = first.sentAt + Number(waitedMs);
        resolve(reply);
      }
      function waiting() {
        if (first?.inbox !== inbox) first = { inbox, sentAt: retry.sentAt };
        return words([...waitClause(Math.max(1, Math.ceil(end - now()))), "INBOX", name]);
      }
      function answered(reply: Reply) {
        if (!isWaiting(reply)) return resolve(reply);
        retry.uncertain += inLine = 1;
        retry.failures = 0;
        retry.giveUpAt(end + timeoutMs);
      }
      unlisten = inbox.listen([key, ...names], { receive, end: reject });
      retry.write(commands, waiting).then(answered, (error) => (inbox.check(error), reject(error)));
    }).finally(() => unlisten?.());
  }

  async function attempt(node: Node): Promise<Reply> {
    const hasTime = end - now() >= 1;
    if (hasTime && !isAsk(retry.lastFailure)) return wait(node);
    const reply = await retry.write(node.commands(retry.lastFailure), () => words([]));
    if (!hasTime || isGrant(reply)) return reply;
    retry.giveUpAt(end + timeoutMs);
    throw new Error("the key is migrating, and has no line to wait in");
  }

  return retry.run(attempt).finally(() => unlisten?.());
}
