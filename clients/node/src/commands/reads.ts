// The commands that read sets.
import { count, data, encode, flag, span } from "../arguments.js";
import type { Argument, Data, OptionsOf } from "../arguments.js";
import { call } from "../driver.js";
import { date, isLive, isOne, timeLeft, type Reply } from "../replies.js";
import type { Entry } from "./base.js";
import { Limits } from "./limits.js";

const WITHIN = { within: span("WITHIN") };
const WITH_TIME = { withTime: flag("WITHPTIME") };
const WITH_VALUES = { withValues: flag("WITHVALUES") };
const LIST = { rev: flag("REV"), ...WITHIN };
const DETAILS = { withTtl: flag("WITHPTTL"), ...WITH_TIME, ...WITH_VALUES };
const SNAPSHOT = { ...WITH_VALUES, withEpoch: flag("WITHEPOCH") };
export const SCAN = { match: data("MATCH"), count: count("COUNT") };

export type ListOptions = OptionsOf<typeof LIST> & { offset?: number; count?: number };
export type EntryOptions = ListOptions & OptionsOf<typeof DETAILS>;
export type ScanOptions = OptionsOf<typeof SCAN> & { cursor?: string | null };
/** One step of a scan. It can be empty before the end, where the cursor is null. */
export type Page<Item> = { cursor: string | null; items: Item[] };
/** The feed goes on after the entry `id`. */
export type Snapshot<T> = { id: string; members: Entry<T>[]; epoch?: number };
export type FeedPosition = { feed: Data; epoch: number; id: string };

function listing({ offset, count: most, ...options }: EntryOptions, details = {}): Argument[] {
  const range = (offset ?? most) === undefined ? [] : ["LIMIT", offset ?? 0, most ?? -1];
  return [...range, ...encode(options, { ...LIST, ...details })];
}

export abstract class Reads<T> extends Limits<T> {
  /** The live members, due soonest first. */
  async members(key: Data, options: ListOptions = {}): Promise<T[]> {
    return this.texts(await this.read("MEMBERS", key, listing(options)));
  }

  /** Like `members`, with values unless `withValues` is false, and with ttls or times if asked. */
  async entries(key: Data, { withValues = true, ...rest }: EntryOptions = {}): Promise<Entry<T>[]> {
    const options = { ...rest, withValues };
    return this.toEntries(await this.read("MEMBERS", key, listing(options, DETAILS)), options);
  }

  /** The exact number of live members. */
  async card(key: Data, options: OptionsOf<typeof WITHIN> = {}): Promise<number> {
    return Number(await this.read("CARD", key, encode(options, WITHIN)));
  }

  /** The exact total weight of the live calls in a rate limit. */
  async sum(key: Data, options: OptionsOf<typeof WITHIN> = {}): Promise<bigint> {
    const total = await this.read("SUM", key, encode(options, WITHIN));
    if (typeof total !== "number" || Number.isSafeInteger(total)) return BigInt(String(total));
    throw new RangeError(
      "the client rounded the sum: ioredis needs the option stringNumbers, and a node-redis " +
        "transaction a type mapping of NUMBER to String",
    );
  }

  async isMember(key: Data, member: Data): Promise<boolean> {
    return isOne(await this.read("ISMEMBER", key, [member]));
  }

  async mIsMember(key: Data, members: Data[]): Promise<boolean[]> {
    return (await this.read("MISMEMBER", key, [members].flat())).map(isOne);
  }

  /** The member's value, or null if it has none or is not live. */
  async get(key: Data, member: Data): Promise<T | null> {
    return this.optional(await this.read("GET", key, [member]));
  }

  async mGet(key: Data, members: Data[]): Promise<(T | null)[]> {
    return (await this.read("MGET", key, [members].flat())).map(this.optional);
  }

  /** Like `pTtl`, in whole seconds. */
  async ttl(key: Data, member: Data): Promise<{ seconds: number } | null> {
    const left = await this.read("TTL", key, [member]);
    return isLive(left) ? { seconds: timeLeft(left) } : null;
  }

  /** The time left, which may be infinite, or null if the member is not live. */
  async pTtl(key: Data, member: Data): Promise<{ ms: number } | null> {
    const left = await this.read("PTTL", key, [member]);
    return isLive(left) ? { ms: timeLeft(left) } : null;
  }

  /** The deadline, which may be NEVER, or null if the member is not live. */
  async pExpireTime(key: Data, member: Data): Promise<Date | null> {
    const deadline = await this.read("PEXPIRETIME", key, [member]);
    return isLive(deadline) ? date(deadline) : null;
  }

  /** The member's live holders, due soonest first. */
  async holders(key: Data, member: Data): Promise<T[]> {
    return this.texts(await this.read("HOLDERS", key, [member]));
  }

  /** Like `holders`, with ttls, or with times instead. */
  async holderEntries(key: Data, member: Data, options: OptionsOf<typeof WITH_TIME> = {}) {
    const [detail = "WITHPTTL"] = encode(options, WITH_TIME);
    const reply = await this.read("HOLDERS", key, [member, detail]);
    return this.toEntries(reply, { ...options, withTtl: !options.withTime, withValues: false });
  }

  async randMember(key: Data): Promise<T | null> {
    return this.optional(await this.read("RANDMEMBER", key));
  }

  /** A negative number allows repeats. */
  async randomMembers(key: Data, howMany: number): Promise<T[]> {
    return this.texts(await this.read("RANDMEMBER", key, [howMany]));
  }

  async randomEntries(key: Data, howMany: number): Promise<Entry<T>[]> {
    return this.toEntries(await this.read("RANDMEMBER", key, [howMany, "WITHVALUES"]));
  }

  /** One page of members. Start without a cursor, and stop when the page has none. */
  scan(key: Data, options: ScanOptions = {}): Promise<Page<T>> {
    return this.page(key, options, [], this.texts);
  }

  scanEntries(key: Data, options: ScanOptions = {}): Promise<Page<Entry<T>>> {
    return this.page(key, options, ["WITHVALUES"], (items) => this.toEntries(items));
  }

  async inter(keys: Data[]): Promise<T[]> {
    return this.texts(await this.combine("INTER", keys));
  }

  async interCard(keys: Data[], options: { limit?: number } = {}): Promise<number> {
    const limit = encode(options, { limit: count("LIMIT") });
    return Number(await this.combine("INTERCARD", keys, limit));
  }

  async union(keys: Data[]): Promise<T[]> {
    return this.texts(await this.combine("UNION", keys));
  }

  async diff(keys: Data[]): Promise<T[]> {
    return this.texts(await this.combine("DIFF", keys));
  }

  /** The set as its feed has told it, and where the feed goes on. */
  async snapshot(key: Data, feed: Data, options: OptionsOf<typeof SNAPSHOT> = {}) {
    const { withValues = true, withEpoch } = options;
    const args = [this.driver.prefixed(feed), ...encode({ ...options, withValues }, SNAPSHOT)];
    const [id, members, epoch] = await this.write("SNAPSHOT", key, args);
    const found: Snapshot<T> = { id: String(id), members: this.toEntries(members, { withValues }) };
    return withEpoch ? { ...found, epoch: Number(epoch) } : found;
  }

  /** For each feed, whether its entries after `id` still tell every change since the snapshot. */
  async feedCheck(positions: FeedPosition[]): Promise<boolean[]> {
    const feeds = positions.map(({ feed }) => feed);
    const args = positions.flatMap(({ epoch, id }) => [epoch, id]);
    // Only the primary can tell, so it is routed as a write.
    return (await this.combine("FEEDCHECK", feeds, args, false)).map(isOne);
  }

  private async page<I>(key: Data, how: ScanOptions, more: string[], read: (items: Reply) => I[]) {
    const { cursor, ...options } = how;
    const args = [cursor ?? 0, ...encode(options, SCAN), ...more];
    const [next, items] = await this.read("SCAN", key, args);
    return { cursor: String(next) === "0" ? null : String(next), items: read(items) };
  }

  private combine(name: string, keys: Data[], rest: Argument[] = [], readOnly = true) {
    const names = keys.map(this.driver.prefixed);
    const route = names[0] === undefined ? undefined : { key: names[0], readOnly };
    return call(this.driver.send, `EXPSET.${name}`, [names.length, ...names, ...rest], route);
  }
}
