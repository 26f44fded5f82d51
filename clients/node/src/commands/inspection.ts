// The commands for operators.
import { SCAN_OPTIONS, encode, span, toBuffer, valued, type Data } from "../arguments.js";
import { call, type Send } from "../driver.js";
import { Reads } from "./reads.js";
import { fields, timeLeft, type Reply } from "../replies.js";
import type { Info, InfoOptions, Page, Rule, ScanOptions, Waiter } from "../types.js";

const escapeGlob = (text: Buffer) =>
  Buffer.from(text.toString("latin1").replace(/[\\*?[]/g, "\\$&"), "latin1");

function primaryAt(primaries: Send[], index: number): Send {
  const primary = primaries[index];
  if (!primary) throw new RangeError(`there is no primary number ${index}`);
  return primary;
}

export abstract class Inspection<T> extends Reads<T> {
  /** Describes a set, or returns null for a missing key. */
  async info(key: Data, options: InfoOptions = {}): Promise<Info | null> {
    const clause = encode(options, {
      adopt: (unit: string) => ["ADOPT", unit, ...(options.window ? [] : ["DEADLINE"])],
      window: span("WINDOW"),
      grace: span("GRACE"),
    });
    const reply = await this.read("INFO", key, ...clause);
    if (reply === null) return null;
    const info = fields(reply);
    return {
      source: info.source.toString(),
      kind: info.kind.toString(),
      unit: info.unit.toString(),
      window: { ms: Number(info.window_ms) },
      live: Number(info.live),
      expired: Number(info.expired),
      persistent: Number(info.persistent),
      nextExpiry: { ms: timeLeft(info.next_expiry_ms) },
    };
  }

  /** Who waits on a key, oldest first. */
  async waiters(key: Data, options: { count?: number } = {}): Promise<Waiter<T>[]> {
    const reply = await this.read("WAITERS", key, ...encode(options, { count: valued("COUNT") }));
    return reply.map(fields).map((waiter: Reply) => ({
      command: String(waiter.command),
      member: this.optional(waiter.member),
      holder: this.optional(waiter.holder),
      value: this.optional(waiter.value),
      maxCard: waiter.maxcard && Number(waiter.maxcard),
      id: this.optional(waiter.id),
      amount: waiter.amount && Number(waiter.amount),
      waited: { ms: Number(waiter.waited_ms) },
      remaining: { ms: timeLeft(waiter.remaining_ms) },
    }));
  }

  /** The rule that matches a key, which need not exist. */
  async rule(key: Data): Promise<Rule<T> | null> {
    const reply = await this.read("RULE", key);
    if (reply === null) return null;
    const rule = fields(reply);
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
    const prefix = toBuffer(this.driver.keyPrefix);
    const pattern = Buffer.concat([escapeGlob(prefix), toBuffer(match)]);
    const args = [position, ...encode({ ...options, match: pattern }, SCAN_OPTIONS)];
    const primaries = await this.primaries();
    const [next, keys] = await call(primaryAt(primaries, Number(node)), "EXPSET.SCANKEYS", args);
    const index = Number(node) + Number(String(next) === "0");
    return {
      cursor: index < primaries.length ? `${index}:${next}` : null,
      items: keys.map((key: Buffer) => this.text(key.subarray(prefix.length))),
    };
  }

  /** A line for each command. */
  async help(): Promise<string[]> {
    const primary = primaryAt(await this.primaries(), 0);
    return (await call(primary, "EXPSET.HELP", [])).map(String);
  }

  private async primaries(): Promise<Send[]> {
    return this.driver.primaries?.() ?? [this.driver.send];
  }
}
