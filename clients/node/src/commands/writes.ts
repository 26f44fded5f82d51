// The commands that change a set.
import {
  ACQUIRE_OPTIONS,
  ADD_OPTIONS,
  TOUCH_OPTIONS,
  encode,
  optionalMs,
  toWire,
  type Data,
  type Wire,
} from "../arguments.js";
import { Base } from "./base.js";
import type { Question } from "../helpers/wait.js";
import { isOne } from "../replies.js";
import { toSeconds, toUnixMs, type Duration } from "../time.js";
import type { AcquireOptions, AddOptions, Displacing, Entry, TouchOptions } from "../types.js";

export function acquiring(
  key: Wire,
  member: Data,
  ttl: Duration,
  holder: Data,
  options: Omit<AcquireOptions, "wait">,
): Question {
  const names = [toWire(member), toWire(holder)] as const;
  const rest = [toSeconds(ttl), names[1], ...encode(options, ACQUIRE_OPTIONS).map(toWire)];
  return {
    key,
    names,
    words: (wait) => ["EXPSET.ACQUIRE", key, names[0], ...rest, ...wait],
    isGrant: (token) => token !== null,
  };
}

export abstract class Writes<T> extends Base<T> {
  /** Adds or renews a member. True if it joined; with a condition, if the write passed. */
  async add(key: Data, member: Data, ttl: Duration, options: AddOptions = {}): Promise<boolean> {
    const rest = encode(options, ADD_OPTIONS);
    return isOne(await this.write("ADD", key, member, toSeconds(ttl), ...rest));
  }

  /** Like `add`, with a deadline. A past one expires the member. */
  async addAt(key: Data, member: Data, deadline: Date, options: AddOptions = {}): Promise<boolean> {
    const rest = encode(options, ADD_OPTIONS);
    return isOne(await this.write("ADDAT", key, member, toUnixMs(deadline) / 1000, ...rest));
  }

  /** The same as `addAt`: both keep milliseconds. */
  async pAddAt(
    key: Data,
    member: Data,
    deadline: Date,
    options: AddOptions = {},
  ): Promise<boolean> {
    const rest = encode(options, ADD_OPTIONS);
    return isOne(await this.write("PADDAT", key, member, toUnixMs(deadline), ...rest));
  }

  /** Records that a member of a window set was seen. Returns as `add` does. */
  async touch(
    key: Data,
    member: Data,
    window: Duration,
    options: TouchOptions = {},
  ): Promise<boolean> {
    const rest = encode(options, TOUCH_OPTIONS);
    return isOne(await this.write("TOUCH", key, member, toSeconds(window), ...rest));
  }

  /** ADD with TRIM GET: returns the member that `maxCard` pushed out, if any. */
  async addDisplacing(
    key: Data,
    member: Data,
    ttl: Duration,
    options: Displacing<AddOptions>,
  ): Promise<T | null> {
    const rest = [...encode(options, ADD_OPTIONS), "TRIM", "GET"];
    return this.optional(await this.write("ADD", key, member, toSeconds(ttl), ...rest));
  }

  /** Like `addDisplacing`, with a deadline. */
  async addAtDisplacing(
    key: Data,
    member: Data,
    deadline: Date,
    options: Displacing<AddOptions>,
  ): Promise<T | null> {
    const rest = [...encode(options, ADD_OPTIONS), "TRIM", "GET"];
    return this.optional(await this.write("PADDAT", key, member, toUnixMs(deadline), ...rest));
  }

  /** Like `addDisplacing`, in a window set. */
  async touchDisplacing(
    key: Data,
    member: Data,
    window: Duration,
    options: Displacing<TouchOptions>,
  ): Promise<T | null> {
    const rest = [...encode(options, TOUCH_OPTIONS), "TRIM", "GET"];
    return this.optional(await this.write("TOUCH", key, member, toSeconds(window), ...rest));
  }

  /** Adds several members, all or none. Returns how many joined. */
  async mAdd(key: Data, ttls: Iterable<readonly [member: Data, ttl: Duration]>): Promise<number> {
    const pairs = [...ttls].flatMap(([member, ttl]) => [member, toSeconds(ttl)]);
    return Number(await this.send("MADD", key, pairs, false));
  }

  /** Sets a member's value and keeps its deadline. False if it is not live. */
  async update(key: Data, member: Data, value: Data): Promise<boolean> {
    return isOne(await this.write("UPDATE", key, member, value));
  }

  /** Takes a lease under a holder's name that is never used again. Returns its token, or null. */
  async acquire(
    key: Data,
    member: Data,
    ttl: Duration,
    holder: Data,
    { wait, ...options }: AcquireOptions = {},
  ): Promise<number | null> {
    const question = acquiring(this.prefixed(key), member, ttl, holder, options);
    const token = await this.ask(question, optionalMs("wait", wait));
    return token === null ? null : Number(token);
  }

  /** Returns how many holders remain, or null if this one was not live. */
  async release(key: Data, member: Data, holder: Data): Promise<number | null> {
    const remaining = Number(await this.write("RELEASE", key, member, holder));
    return remaining < 0 ? null : remaining;
  }

  /** Returns how many live members it removed. */
  async rem(key: Data, members: Data | Data[]): Promise<number> {
    return Number(await this.send("REM", key, [members].flat(), false));
  }

  /** Removes the member that is due soonest. */
  async pop(key: Data): Promise<T | null> {
    return this.optional(await this.write("POP", key));
  }

  /** Removes the members that are due soonest. */
  async popMembers(key: Data, count: number): Promise<T[]> {
    return this.texts(await this.write("POP", key, count));
  }

  /** Like `popMembers`, with values. */
  async popEntries(key: Data, count: number): Promise<Entry<T>[]> {
    return this.toEntries(await this.write("POP", key, count, "WITHVALUES"));
  }
}
