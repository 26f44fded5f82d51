// Follows a feed from a snapshot on, for as long as it is sure that it has missed nothing.
import type { Argument } from "./arguments.js";
import { call, type Send } from "./driver.js";
import { fields, rows, streamEntries, type Reply } from "./replies.js";
import { within } from "./time.js";

const BATCH = 1000;
/** Bounds how late a deleted feed is noticed, since that wakes no reader. */
const BLOCK_MS = 1000;
/** A server that vanishes closes no connection, so silence counts as a loss. */
const READ_TIMEOUT_MS = 5000;

export interface FeedEntry {
  key: Buffer;
  event: Buffer;
  at: Buffer;
  member: Buffer;
  value?: Buffer;
}

function isAfter(id: Reply, other: Reply): boolean {
  const rank = (text: Reply) =>
    String(text)
      .split("-")
      .reduce((sum, part) => (sum << 64n) + BigInt(part), 0n);
  return rank(id) > rank(other);
}

export class FeedReader {
  private position = "";
  private birth = "";

  constructor(
    private readonly connection: Send,
    private readonly key: Buffer,
    private readonly feed: Buffer,
  ) {}

  /** Each member, with its value or null. */
  async snapshot(): Promise<Reply[][]> {
    const args = [this.key, this.feed, "WITHVALUES"];
    const [id, members] = await call(this.connection, "EXPSET.SNAPSHOT", args);
    this.position = String(id);
    this.birth = String((await this.describe())["max-deleted-entry-id"]);
    return rows(members, 2);
  }

  /** Waits briefly for the key's next entries. Null means: take a new snapshot. */
  async read(): Promise<FeedEntry[] | null> {
    const args = ["COUNT", BATCH, "BLOCK", BLOCK_MS, "STREAMS", this.feed, this.position];
    const batch = streamEntries(await this.send("XREAD", args));
    if (this.mayHaveMissedEntries(await this.describe())) return null;
    this.position = String(batch.at(-1)?.[0] ?? this.position);
    const entries = batch
      .map(([, flat]) => fields(flat))
      .filter((entry): entry is FeedEntry => entry.key?.equals(this.key));
    return entries.some(({ event }) => String(event) === "reset") ? null : entries;
  }

  private mayHaveMissedEntries(feed: Record<string, Reply>): boolean {
    const [birth, newest] = [feed["max-deleted-entry-id"], feed["last-generated-id"]];
    const oldest = feed["first-entry"]?.[0] ?? newest;
    const replaced = String(birth) !== this.birth || isAfter(birth, this.position);
    const wentBack = isAfter(this.position, newest);
    const trimmed =
      Number(feed["entries-added"]) > Number(feed.length) && isAfter(oldest, this.position);
    return replaced || wentBack || trimmed;
  }

  private async describe(): Promise<Record<string, Reply>> {
    return fields(await this.send("XINFO", ["STREAM", this.feed]));
  }

  private send(command: string, args: Argument[]): Promise<Reply> {
    return within(call(this.connection, command, args), READ_TIMEOUT_MS);
  }
}
