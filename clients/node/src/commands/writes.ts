// The commands that change a set.
import { count, data, encode, flag, instant, toWire } from "../arguments.js";
import type { Data, OptionsOf, Wire } from "../arguments.js";
import type { Question } from "../helpers/wait.js";
import { isOne, numberOrNull } from "../replies.js";
import { optionalMs, toSeconds, toUnixMs, type Duration } from "../time.js";
import { Base, type Entry } from "./base.js";

const ACQUIRE = { maxCard: count("MAXCARD"), value: data("VALUE") };
const WRITE = { nx: flag("NX"), xx: flag("XX"), holder: data("HOLDER"), ...ACQUIRE };
const ADD = { ...WRITE, trim: flag("TRIM"), gt: flag("GT"), lt: flag("LT") };
const TOUCH = { ...WRITE, trim: flag("TRIM"), at: instant("PAT") };

export type AddOptions = OptionsOf<typeof ADD>;
export type TouchOptions = OptionsOf<typeof TOUCH>;
export type AcquireOptions = OptionsOf<typeof ACQUIRE> & { wait?: Duration };
export type Displacing<Options> = Omit<Options, "trim"> & { maxCard: number };

export function acquiring(key: Wire, member: Data, ttl: Duration, holder: Data, options: object) {
  const names = [toWire(member), toWire(holder)] as const;
  const args = [key, names[0], toSeconds(ttl), names[1], ...encode(options, ACQUIRE)];
  const words: Question["words"] = (wait) => ["EXPSET.ACQUIRE", ...args, ...wait];
  const undo: Question["undo"] = [["EXPSET.RELEASE", key, ...names]];
  return { key, names, words, undo, isGrant: (token: unknown) => token !== null };
}

export abstract class Writes<T> extends Base<T> {
  /** Adds or renews a member. True if it joined; with a condition, if the write passed. */
  async add(key: Data, member: Data, ttl: Duration, options: AddOptions = {}): Promise<boolean> {
    return isOne(await this.write("ADD", key, [member, toSeconds(ttl), ...encode(options, ADD)]));
  }

  /** Like `add`, with a deadline. A past one expires the member. */
  async addAt(key: Data, member: Data, deadline: Date, options: AddOptions = {}): Promise<boolean> {
    const args = [member, toUnixMs(deadline) / 1000, ...encode(options, ADD)];
    return isOne(await this.write("ADDAT", key, args));
  }

  /** The same as `addAt`: both keep milliseconds. */
  async pAddAt(key: Data, member: Data, time: Date, options: AddOptions = {}): Promise<boolean> {
    const args = [member, toUnixMs(time), ...encode(options, ADD)];
    return isOne(await this.write("PADDAT", key, args));
  }

  /** Records that a member of a window set was seen. Returns as `add` does. */
  async touch(key: Data, member: Data, window: Duration, options: TouchOptions = {}) {
    const args = [member, toSeconds(window), ...encode(options, TOUCH)];
    return isOne(await this.write("TOUCH", key, args));
  }

  /** ADD with TRIM GET: returns the member that `maxCard` pushed out, if any. */
  async addDisplacing(key: Data, member: Data, ttl: Duration, options: Displacing<AddOptions>) {
    const args = [member, toSeconds(ttl), ...encode(options, ADD), "TRIM", "GET"];
    return this.optional(await this.write("ADD", key, args));
  }

  /** Like `addDisplacing`, with a deadline. */
  async addAtDisplacing(key: Data, member: Data, deadline: Date, options: Displacing<AddOptions>) {
    const args = [member, toUnixMs(deadline), ...encode(options, ADD), "TRIM", "GET"];
    return this.optional(await this.write("PADDAT", key, args));
  }

  /** Like `addDisplacing`, in a window set. */
  async touchDisplacing(key: Data, member: Data, window: Duration, how: Displacing<TouchOptions>) {
    const args = [member, toSeconds(window), ...encode(how, TOUCH), "TRIM", "GET"];
    return this.optional(await this.write("TOUCH", key, args));
  }

  /** Adds several members, all or none. Returns how many joined. */
  async mAdd(key: Data, ttls: Iterable<readonly [member: Data, ttl: Duration]>): Promise<number> {
    const pairs = [...ttls].flatMap(([member, ttl]) => [member, toSeconds(ttl)]);
    return Number(await this.write("MADD", key, pairs));
  }

  /** Sets a member's value and keeps its deadline. False if it is not live. */
  async update(key: Data, member: Data, value: Data): Promise<boolean> {
    return isOne(await this.write("UPDATE", key, [member, value]));
  }

  /** Takes a lease under a holder's name that is never used again. Returns its token, or null. */
  async acquire(key: Data, member: Data, ttl: Duration, holder: Data, how: AcquireOptions = {}) {
    const { wait, ...options } = how;
    const question = acquiring(this.driver.prefixed(key), member, ttl, holder, options);
    return numberOrNull(await this.ask(question, optionalMs("wait", wait)));
  }

  /** Returns how many holders remain, or null if this one was not live. */
  async release(key: Data, member: Data, holder: Data): Promise<number | null> {
    const remaining = Number(await this.write("RELEASE", key, [member, holder]));
    return remaining < 0 ? null : remaining;
  }

  /** Returns how many live members it removed. */
  async rem(key: Data, members: Data | Data[]): Promise<number> {
    return Number(await this.write("REM", key, [members].flat()));
  }

  /** Removes the member that is due soonest. */
  async pop(key: Data): Promise<T | null> {
    return this.optional(await this.write("POP", key));
  }

  async popMembers(key: Data, howMany: number): Promise<T[]> {
    return this.texts(await this.write("POP", key, [howMany]));
  }

  async popEntries(key: Data, howMany: number): Promise<Entry<T>[]> {
    return this.toEntries(await this.write("POP", key, [howMany, "WITHVALUES"]));
  }
}
