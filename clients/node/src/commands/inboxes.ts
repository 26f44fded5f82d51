// The inbox's commands as they are, for a client that is a single connection.
import { checkOptions, toBuffer, toWire, waitClause, type Data } from "../arguments.js";
import { call } from "../driver.js";
import { date, isChange, isOne, isWaiting, numberOrNull, type Reply } from "../replies.js";
import { optionalMs, type Duration } from "../time.js";
import { Inspection } from "./inspection.js";
import { allowing, toMVerdict, type Budget } from "./limits.js";
import { acquiring, type AcquireOptions } from "./writes.js";

type InInbox = { wait: Duration; inbox: string };
/** What an inbox delivers. An Error in it is what the blocking call would have thrown. */
export type Message<T> = Awaited<ReturnType<Inboxes<T>["receive"]>>[number];

export abstract class Inboxes<T> extends Inspection<T> {
  /** Opens an inbox for the client's own connection, and returns its name. */
  async inbox(): Promise<string> {
    if (this.driver.isCluster) throw new TypeError("an inbox needs the client of a single node");
    return String(await call(this.driver.send, "EXPSET.INBOX", []));
  }

  /** The messages so far. With `wait` it blocks the client until there is one. */
  async receive(inbox: string, options: { wait?: Duration } = {}) {
    checkOptions(options, ["wait"]);
    const args = [inbox, ...waitClause(optionalMs("wait", options.wait))];
    const messages: Reply[] = await call(this.driver.send, "EXPSET.RECEIVE", args);
    return messages.map((message) => this.toMessage(message)).filter((known) => known !== null);
  }

  /** Has the key's snapshot and changes sent to the inbox. `watch` does all that for you. */
  async watchKey(key: Data, inbox: string): Promise<void> {
    await this.write("WATCH", key, [inbox]);
  }

  async unwatchKey(key: Data, inbox: string): Promise<boolean> {
    return isOne(await this.write("UNWATCH", key, [inbox]));
  }

  /** Like `acquire`. After "waiting", the outcome comes to the inbox. */
  async acquireWithInbox(
    key: Data,
    member: Data,
    ttl: Duration,
    holder: Data,
    { wait, inbox, ...options }: AcquireOptions & InInbox,
  ): Promise<number | null | "waiting"> {
    const question = acquiring(this.driver.prefixed(key), member, ttl, holder, options);
    const reply = await this.ask(question, optionalMs("wait", wait), "INBOX", toWire(inbox));
    return isWaiting(reply) ? "waiting" : numberOrNull(reply);
  }

  /** Like `mAllow`. After "waiting", the outcome comes to the inbox. */
  async mAllowWithInbox(budgets: Budget[], { wait, inbox, ...options }: InInbox & { id: Data }) {
    const question = allowing(this.driver, budgets, options);
    const reply = await this.ask(question, optionalMs("wait", wait), "INBOX", toWire(inbox));
    return isWaiting(reply) ? "waiting" : toMVerdict(reply);
  }

  private toMessage([word, prefixed, ...rest]: Reply[]) {
    const [kind, [first, second, third]] = [String(word), rest];
    const key = this.text(prefixed.subarray(toBuffer(this.driver.prefixed("")).length));
    const error = (text: Buffer) => new this.driver.ReplyError(String(text));
    const waited = { ms: Number(rest.at(-1)) };
    if (kind === "snapshot") return { kind, key, members: this.toMembers(first) } as const;
    if (kind === "ended") return { kind, key, error: error(first) } as const;
    if (kind === "acquire") {
      const token = Buffer.isBuffer(third) ? error(third) : numberOrNull(third);
      const [member, holder] = [this.text(first), this.text(second)];
      return { kind, key, member, holder, token, waited } as const;
    }
    if (kind === "mallow") {
      const verdict = Buffer.isBuffer(second) ? error(second) : toMVerdict(second);
      return { kind, key, id: this.text(first), verdict, waited } as const;
    }
    if (!isChange(kind)) return null;
    return { kind, key, member: this.text(first), value: this.optional(second), at: date(third) };
  }
}
