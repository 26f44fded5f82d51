// The commands that read sets.
import {
  SCAN_OPTIONS,
  encode,
  flag,
  span,
  valued,
  type Argument,
  type Data,
} from "../arguments.js";
import { call } from "../driver.js";
import { date, isLive, isOne, timeLeft, type Reply } from "../replies.js";
import type { Duration } from "../time.js";
import type {
  Entry,
  EntryOptions,
  FeedPosition,
  ListOptions,
  Page,
  ScanOptions,
  Snapshot,
} from "../types.js";
import { Limits } from "./limits.js";

const WITHIN = { within: span("WITHIN") };
const WITH_TIME = { withTime: flag("WITHPTIME") };
const WITH_VALUES = { withValues: flag("WITHVALUES") };
const DETAILS = { withTtl: flag("WITHPTTL"), ...WITH_TIME, ...WITH_VALUES };

function listing({ offset, count, ...options }: EntryOptions, details = {}): Argument[] {
  const limited = offset !== undefined || count !== undefined;
  return [
    ...(limited ? ["LIMIT", offset ?? 0, count ?? -1] : []),
    ...encode(options, { rev: flag("REV"), ...WITHIN, ...details }),
  ];
}

export abstract class Reads<T> extends Limits<T> {
  /** The live members, due soonest first. */
  async members(key: Data, options: ListOptions = {}): Promise<T[]> {
    return this.texts(await this.read("MEMBERS", key, ...listing(options)));
  }

  /** Like `members`, with values, and with either ttls or times if asked. */
  async entries(key: Data, { withValues = true, ...rest }: EntryOptions = {}): Promise<Entry<T>[]> {
    const options = { ...rest, withValues };
    return this.toEntries(await this.read("MEMBERS", key, ...listing(options, DETAILS)), options);
  }

  /** The exact number of live members. */
  async card(key: Data, options: { within?: Duration } = {}): Promise<number> {
    return Number(await this.read("CARD", key, ...encode(options, WITHIN)));
  }

  /** The exact total weight of the live calls in a rate limit. */
  async sum(key: Data, options: { within?: Duration } = {}): Promise<bigint> {
    const total = await this.read("SUM", key, ...encode(options, WITHIN));
    if (typeof total === "number" && !Number.isSafeInteger(total)) {
      throw new RangeError(
        "the client rounded the sum: ioredis needs the option stringNumbers, and a node-redis " +
          "transaction a type mapping of NUMBER to String",
      );
    }
    return BigInt(String(total));
  }

  async isMember(key: Data, member: Data): Promise<boolean> {
    return isOne(await this.read("ISMEMBER", key, member));
  }

  async mIsMember(key: Data, members: Data[]): Promise<boolean[]> {
    return (await this.send("MISMEMBER", key, [members].flat(), true)).map(isOne);
  }

  /** The member's value, or null if it has none or is not live. */
  async get(key: Data, member: Data): Promise<T | null> {
    return this.optional(await this.read("GET", key, member));
  }

  async mGet(key: Data, members: Data[]): Promise<(T | null)[]> {
    const values: (Buffer | null)[] = await this.send("MGET", key, [members].flat(), true);
    return values.map((value) => this.optional(value));
  }

  /** Like `pTtl`, in whole seconds. */
  async ttl(key: Data, member: Data): Promise<{ seconds: number } | null> {
    const left = await this.read("TTL", key, member);
    return isLive(left) ? { seconds: timeLeft(left) } : null;
  }

  /** The time left, which may be infinite, or null if the member is not live. */
  async pTtl(key: Data, member: Data): Promise<{ ms: number } | null> {
    const left = await this.read("PTTL", key, member);
    return isLive(left) ? { ms: timeLeft(left) } : null;
  }

  /** The deadline, which may be NEVER, or null if the member is not live. */
  async pExpireTime(key: Data, member: Data): Promise<Date | null> {
    const deadline = await this.read("PEXPIRETIME", key, member);
    return isLive(deadline) ? date(deadline) : null;
  }

  /** The member's live holders, due soonest first. */
  async holders(key: Data, member: Data): Promise<T[]> {
    return this.texts(await this.read("HOLDERS", key, member));
  }

  /** Like `holders`, with ttls, or with times instead. */
  async holderEntries(
    key: Data,
    member: Data,
    options: { withTime?: boolean } = {},
  ): Promise<Entry<T>[]> {
    const [detail = "WITHPTTL"] = encode(options, WITH_TIME);
    const reply = await this.read("HOLDERS", key, member, detail);
    return this.toEntries(reply, { ...options, withTtl: !options.withTime, withValues: false });
  }

  async randMember(key: Data): Promise<T | null> {
    return this.optional(await this.read("RANDMEMBER", key));
  }

  /** A negative count allows repeats. */
  async randomMembers(key: Data, count: number): Promise<T[]> {
    return this.texts(await this.read("RANDMEMBER", key, count));
  }

  /** Like `randomMembers`, with values. */
  async randomEntries(key: Data, count: number): Promise<Entry<T>[]> {
    return this.toEntries(await this.read("RANDMEMBER", key, count, "WITHVALUES"));
  }

  /** One page of members. Start without a cursor, and stop when the page has none. */
  async scan(key: Data, options: ScanOptions = {}): Promise<Page<T>> {
    const { cursor, items } = await this.page(key, options);
    return { cursor, items: this.texts(items) };
  }

  /** Like `scan`, with values. */
  async scanEntries(key: Data, options: ScanOptions = {}): Promise<Page<Entry<T>>> {
    const { cursor, items } = await this.page(key, options, "WITHVALUES");
    return { cursor, items: this.toEntries(items) };
  }

  async inter(keys: Data[]): Promise<T[]> {
    return this.texts(await this.combine("INTER", keys));
  }

  async interCard(keys: Data[], options: { limit?: number } = {}): Promise<number> {
    const limit = encode(options, { limit: valued("LIMIT") });
    return Number(await this.combine("INTERCARD", keys, ...limit));
  }

  async union(keys: Data[]): Promise<T[]> {
    return this.texts(await this.combine("UNION", keys));
  }

  async diff(keys: Data[]): Promise<T[]> {
    return this.texts(await this.combine("DIFF", keys));
  }

  /** The set as its feed has told it, and where the feed goes on. */
  async snapshot(
    key: Data,
    feed: Data,
    { withValues = true, ...rest }: { withValues?: boolean; withEpoch?: boolean } = {},
  ): Promise<Snapshot<T>> {
    const details = encode(
      { ...rest, withValues },
      { ...WITH_VALUES, withEpoch: flag("WITHEPOCH") },
    );
    const [id, members, epoch] = await this.write("SNAPSHOT", key, this.prefixed(feed), ...details);
    return {
      id: String(id),
      members: this.toEntries(members, { withValues }),
      ...(rest.withEpoch && { epoch: Number(epoch) }),
    };
  }

  /** For each feed, whether its entries after `id` still tell every change since the snapshot. */
  async feedCheck(positions: FeedPosition[]): Promise<boolean[]> {
    const feeds = positions.map(({ feed }) => this.prefixed(feed));
    const args = [feeds.length, ...feeds, ...positions.flatMap(({ epoch, id }) => [epoch, id])];
    // Only the primary can tell, so it is routed as a write.
    const route = feeds[0] === undefined ? undefined : { key: feeds[0] };
    return (await call(this.driver.send, "EXPSET.FEEDCHECK", args, route)).map(isOne);
  }

  private async page(
    key: Data,
    { cursor, ...options }: ScanOptions,
    ...extra: string[]
  ): Promise<Page<Reply>> {
    const filters = encode(options, SCAN_OPTIONS);
    const [next, items] = await this.read("SCAN", key, cursor ?? 0, ...filters, ...extra);
    return { cursor: String(next) === "0" ? null : String(next), items };
  }

  private combine(name: string, keys: Data[], ...rest: Argument[]): Promise<Reply> {
    const names = keys.map((key) => this.prefixed(key));
    const route = names[0] === undefined ? undefined : { key: names[0], readOnly: true };
    return call(this.driver.send, `EXPSET.${name}`, [names.length, ...names, ...rest], route);
  }
}
