// What the command methods share.
import { waitClause, withPrefix, type Argument, type Data, type Wire } from "../arguments.js";
import { call, type Driver } from "../driver.js";
import type { Question } from "../helpers/wait.js";
import { date, rows, timeLeft, type Reply } from "../replies.js";
import type { Entry, EntryOptions } from "../types.js";

export abstract class Base<T> {
  constructor(
    protected readonly driver: Driver,
    protected readonly text: (data: Buffer) => T,
  ) {}

  protected prefixed(key: Data): Wire {
    return withPrefix(this.driver.keyPrefix, key);
  }

  protected write(name: string, key: Data, ...args: Argument[]): Promise<Reply> {
    return this.send(name, key, args, false);
  }

  protected read(name: string, key: Data, ...args: Argument[]): Promise<Reply> {
    return this.send(name, key, args, true);
  }

  /** For a list of arguments that may be too long to spread. */
  protected send(name: string, key: Data, args: Argument[], readOnly: boolean): Promise<Reply> {
    const route = { key: this.prefixed(key), readOnly };
    return call(this.driver.send, `EXPSET.${name}`, [route.key, ...args], route);
  }

  /** For a command that takes WAIT. */
  protected ask({ key, words }: Question, waitMs: number, ...more: Wire[]): Promise<Reply> {
    const [name, ...args] = words([...waitClause(waitMs), ...more]);
    return call(this.driver.send, name, args, { key });
  }

  protected optional(data: Buffer | null): T | null {
    return data === null ? null : this.text(data);
  }

  protected texts(reply: Buffer[]): T[] {
    return Array.from(reply, (data) => this.text(data));
  }

  protected toEntries(reply: Reply, options: EntryOptions = {}): Entry<T>[] {
    const { withTtl = false, withTime = false, withValues = true } = options;
    return rows(reply, 1 + Number(withTtl || withTime) + Number(withValues)).map((row) => ({
      member: this.text(row[0]),
      ...(withValues && { value: this.optional(row.at(-1)) }),
      ...(withTtl && { ttl: { ms: timeLeft(row[1]) } }),
      ...(withTime && { time: date(row[1]) }),
    }));
  }
}
