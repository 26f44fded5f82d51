// The inbox's commands as they are, for a client that is a single connection.
import { checkOptions, optionalMs, toBuffer, toWire, waitClause, type Data } from "../arguments.js";
import { call } from "../driver.js";
import { date, isOne, isWaiting, type Reply } from "../replies.js";
import type { Duration } from "../time.js";
import type { AcquireOptions, Budget, Message, MVerdict } from "../types.js";
import { Inspection } from "./inspection.js";
import { allowing, toMVerdict } from "./limits.js";
import { acquiring } from "./writes.js";

const toToken = (reply: Reply): number | null => (reply === null ? null : Number(reply));

export abstract class Inboxes<T> extends Inspection<T> {
  /** Opens an inbox for the client's own connection, and returns its name. */
  async inbox(): Promise<string> {
    if (this.driver.isCluster) throw new TypeError("an inbox needs the client of a single node");
    return String(await call(this.driver.send, "EXPSET.INBOX", []));
  }

  /** The messages so far. With `wait` it blocks the client until there is one. */
  async receive(inbox: string, options: { wait?: Duration } = {}): Promise<Message<T>[]> {
    checkOptions(options, ["wait"]);
    const wait = waitClause(optionalMs("wait", options.wait));
    const messages = await call(this.driver.send, "EXPSET.RECEIVE", [inbox, ...wait]);
    return messages.flatMap((message: Reply) => this.toMessage(message) ?? []);
  }

  /** Has the key's snapshot and changes sent to the inbox. `watch` does all that for you. */
  async watchKey(key: Data, inbox: string): Promise<void> {
    await this.write("WATCH", key, inbox);
  }

  async unwatchKey(key: Data, inbox: string): Promise<boolean> {
    return isOne(await this.write("UNWATCH", key, inbox));
  }

  /** Like `acquire`. After "waiting", the outcome comes to the inbox. */
  async acquireWithInbox(
    key: Data,
    member: Data,
    ttl: Duration,
    holder: Data,
    { wait, inbox, ...options }: AcquireOptions & { wait: Duration; inbox: string },
  ): Promise<number | null | "waiting"> {
    const question = acquiring(this.prefixed(key), member, ttl, holder, options);
    const reply = await this.ask(question, optionalMs("wait", wait), "INBOX", toWire(inbox));
    return isWaiting(reply) ? "waiting" : toToken(reply);
  }

  /** Like `mAllow`. After "waiting", the outcome comes to the inbox. */
  async mAllowWithInbox(
    budgets: Budget[],
    { wait, inbox, ...options }: { id: Data; wait: Duration; inbox: string },
  ): Promise<MVerdict | "waiting"> {
    const keys = budgets.map(({ key }) => this.prefixed(key));
    const question = allowing(keys, budgets, options);
    const reply = await this.ask(question, optionalMs("wait", wait), "INBOX", toWire(inbox));
    return isWaiting(reply) ? "waiting" : toMVerdict(reply);
  }

  /** Undefined for a kind that this package does not know. */
  private toMessage([word, prefixed, first, second, third, fourth]: Reply): Message<T> | undefined {
    const kind = String(word);
    const key = this.text(prefixed.subarray(toBuffer(this.driver.keyPrefix).length));
    const errorIn = (reply: Reply) =>
      Buffer.isBuffer(reply) ? new this.driver.ReplyError(String(reply)) : undefined;
    switch (kind) {
      case "snapshot":
        return { kind, key, members: this.toMembers(first) };
      case "joined":
      case "updated":
      case "removed":
      case "expired":
      case "trimmed":
        return { kind, key, ...this.toMembers([first, second])[0]!, at: date(third) };
      case "ended":
        return { kind, key, error: errorIn(first)! };
      case "acquire": {
        const [member, holder] = [this.text(first), this.text(second)];
        const token = errorIn(third) ?? toToken(third);
        return { kind, key, member, holder, token, waited: { ms: Number(fourth) } };
      }
      case "mallow": {
        const verdict = errorIn(second) ?? toMVerdict(second);
        return { kind, key, id: this.text(first), verdict, waited: { ms: Number(third) } };
      }
    }
    return undefined;
  }

  private toMembers(flat: Reply[]) {
    return this.toEntries(flat).map(({ member, value = null }) => ({ member, value }));
  }
}
