// What the command methods share.
import { waitClause, type Argument, type Data, type Wire } from "../arguments.js";
import { call, type Driver } from "../driver.js";
import type { Question } from "../helpers/wait.js";
import { date, rows, timeLeft, type Reply } from "../replies.js";

export interface Member<T> {
  member: T;
  value: T | null;
}

/** A member, or a holder. What was not asked for is absent. */
export interface Entry<T> {
  member: T;
  value?: T | null;
  ttl?: { ms: number };
  /** The deadline, or in a window set when the member was last seen. */
  time?: Date;
}

export abstract class Base<T> {
  constructor(
    protected readonly driver: Driver,
    protected readonly text: (data: Buffer) => T,
  ) {}

  protected write(name: string, key: Data, args: Argument[] = [], readOnly = false) {
    const route = { key: this.driver.prefixed(key), readOnly };
    return call(this.driver.send, `EXPSET.${name}`, [route.key, ...args], route);
  }

  protected read(name: string, key: Data, args: Argument[] = []): Promise<Reply> {
    return this.write(name, key, args, true);
  }

  /** For a command that takes WAIT. */
  protected ask({ key, words }: Question, waitMs: number, ...more: Wire[]): Promise<Reply> {
    const [name, ...args] = words([...waitClause(waitMs), ...more]);
    return call(this.driver.send, name, args, { key });
  }

  protected readonly optional = (data: Buffer | null): T | null => data && this.text(data);
  protected readonly texts = (reply: Buffer[]): T[] => Array.from(reply, (data) => this.text(data));

  protected toMembers(reply: Reply[]): Member<T>[] {
    return this.toEntries(reply) as Member<T>[];
  }

  protected toEntries(reply: Reply, { withTtl = false, withTime = false, withValues = true } = {}) {
    return rows(reply, 1 + Number(withTtl || withTime) + Number(withValues)).map(
      (row): Entry<T> => ({
        member: this.text(row[0]),
        ...(withValues && { value: this.optional(row.at(-1)) }),
        ...(withTtl && { ttl: { ms: timeLeft(row[1]) } }),
        ...(withTime && { time: date(row[1]) }),
      }),
    );
  }
}
