// The commands for operators.
import { count, encode, identity, span, type Data } from "../arguments.js";
import { call } from "../driver.js";
import { fields, numberOrNull, timeLeft, type Reply } from "../replies.js";
import type { Duration } from "../time.js";
import { Reads, SCAN, type Page, type ScanOptions } from "./reads.js";

/** Previews an ADOPT clause: DEADLINE, or else `window`. */
export type InfoOptions = { adopt?: "s" | "ms" | "us"; window?: Duration; grace?: Duration };
export type Info = NonNullable<Awaited<ReturnType<Inspection<unknown>["info"]>>>;
export type Rule<T> = NonNullable<Awaited<ReturnType<Inspection<T>["rule"]>>>;
export type Waiter<T> = Awaited<ReturnType<Inspection<T>["waiters"]>>[number];

export class Inspection<T> extends Reads<T> {
  /** Describes a set, or returns null for a missing key. */
  async info(key: Data, options: InfoOptions = {}) {
    const adopt = (unit: string) => ["ADOPT", unit, ...(options.window ? [] : ["DEADLINE"])];
    const clause = encode(options, { adopt, window: span("WINDOW"), grace: span("GRACE") });
    const info = fields(await this.read("INFO", key, clause));
    if (!info) return null;
    return {
      source: String(info.source) as "header" | "rule" | "preview",
      kind: String(info.kind),
      unit: String(info.unit) as "s" | "ms" | "us",
      window: { ms: Number(info.window_ms) },
      live: Number(info.live),
      expired: Number(info.expired),
      persistent: Number(info.persistent),
      nextExpiry: { ms: timeLeft(info.next_expiry_ms) },
    };
  }

  /** Who waits on a key, oldest first. What does not apply to a waiter's command is null. */
  async waiters(key: Data, options: { count?: number } = {}) {
    const args = encode(options, { count: count("COUNT") });
    const waiters: Reply[] = (await this.read("WAITERS", key, args)).map(fields);
    return waiters.map((waiter) => ({
      command: String(waiter.command) as "acquire" | "mallow",
      member: this.optional(waiter.member),
      holder: this.optional(waiter.holder),
      value: this.optional(waiter.value),
      maxCard: numberOrNull(waiter.maxcard),
      id: this.optional(waiter.id),
      amount: numberOrNull(waiter.amount),
      waited: { ms: Number(waiter.waited_ms) },
      remaining: { ms: timeLeft(waiter.remaining_ms) },
    }));
  }

  /** The rule that matches a key, which need not exist. Its names include any key prefix. */
  async rule(key: Data) {
    const rule = fields(await this.read("RULE", key));
    if (!rule) return null;
    return {
      number: Number(rule.number),
      rule: this.text(rule.rule),
      stream: this.optional(rule.stream),
      feed: this.optional(rule.feed),
      links: this.texts(rule.links),
    };
  }

  /**
   * One page of the keys that are expiring sets. In a cluster it visits each primary. With a key
   * prefix, it finds only the keys that have it, and leaves it off.
   */
  async scanKeys({ cursor, match = "*", ...options }: ScanOptions = {}): Promise<Page<T>> {
    // The cursor is the primary's index, then that primary's own cursor.
    const [node, position = ""] = (cursor ?? "0:0").split(":");
    const prefix = identity(this.driver.prefixed(""));
    const pattern = Buffer.from(prefix.replace(/[\\*?[]/g, "\\$&") + identity(match), "latin1");
    const args = [position, ...encode({ ...options, match: pattern }, SCAN)];
    const primaries = (await this.driver.primaries?.()) ?? [this.driver.send];
    const primary = primaries[Number(node)];
    if (!primary) throw new RangeError(`there is no primary number ${node}`);
    const [next, keys] = await call(primary, "EXPSET.SCANKEYS", args);
    const index = Number(node) + Number(String(next) === "0");
    return {
      cursor: index < primaries.length ? `${index}:${next}` : null,
      items: keys.map((key: Buffer) => this.text(key.subarray(prefix.length))),
    };
  }

  /** A line for each command. */
  async help(): Promise<string[]> {
    return (await call(this.driver.send, "EXPSET.HELP", [])).map(String);
  }
}
