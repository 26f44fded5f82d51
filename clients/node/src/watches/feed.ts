// A feed's entries, and the commands that read them.
import { identity, type Wire } from "../arguments.js";
import { date, fields, isOne, rows, type Reply } from "../replies.js";
import { SILENCE_MS, type Link } from "../session/link.js";
import type { Change } from "../types.js";

const ENTRIES_PER_READ = 1000;
/** Keeps each FEEDCHECK short for the server. */
const FEEDS_PER_CHECK = 500;

/** How far a reader has come in a feed. */
export interface Position {
  readonly feed: Wire;
  /** The feed's name as a Map's key. */
  readonly name: string;
  readonly epoch: string;
  id: string;
}

export interface FeedEntry {
  id: string;
  /** The set's name as a Map's key. */
  key: string;
  /** Null for a reset. */
  change: Change<Buffer> | null;
}

export function isAfter(id: string, other: string): boolean {
  const [[ms = "", count = ""], [otherMs = "", otherCount = ""]] = [
    id.split("-"),
    other.split("-"),
  ];
  return ms === otherMs ? BigInt(count) > BigInt(otherCount) : BigInt(ms) > BigInt(otherMs);
}

function toEntry([id, flat]: Reply): FeedEntry {
  const { key = "", event, member, value = null, at } = fields(flat);
  const kind = String(event);
  let change: FeedEntry["change"] = null;
  if (kind === "joined" || kind === "updated") {
    change = { event: kind, member, value, at: date(at) };
  } else if (kind === "expired" || kind === "removed" || kind === "trimmed") {
    change = { event: "left", member, value, at: date(at), reason: kind };
  }
  return { id: String(id), key: identity(key), change };
}

/** The entries after the earliest position in each feed, by the feed's name. */
export async function readFeeds(
  link: Link,
  positions: Position[],
  blockMs: number,
): Promise<Map<string, FeedEntry[]>> {
  const earliest = new Map<string, Position>();
  for (const position of positions) {
    const other = earliest.get(position.name);
    if (!other || isAfter(other.id, position.id)) earliest.set(position.name, position);
  }
  const from = [...earliest.values()];
  const reply = await link.send(
    "XREAD",
    [
      "COUNT",
      ENTRIES_PER_READ,
      ...(blockMs > 0 ? ["BLOCK", blockMs] : []),
      "STREAMS",
      ...from.map(({ feed }) => feed),
      ...from.map(({ id }) => id),
    ],
    Math.max(blockMs, 0) + SILENCE_MS,
  );
  const streams = reply === null ? [] : rows(reply, 2);
  return new Map(streams.map(([feed, entries]) => [identity(feed), entries.map(toEntry)]));
}

/** For each position, whether its feed has told every change since. */
export async function checkFeeds(link: Link, positions: Position[]): Promise<boolean[]> {
  const replies: Promise<Reply[]>[] = [];
  for (let start = 0; start < positions.length; start += FEEDS_PER_CHECK) {
    const some = positions.slice(start, start + FEEDS_PER_CHECK);
    const args = [
      some.length,
      ...some.map(({ feed }) => feed),
      ...some.flatMap(({ epoch, id }) => [epoch, id]),
    ];
    replies.push(link.send("EXPSET.FEEDCHECK", args));
  }
  return (await Promise.all(replies)).flat().map(isOne);
}
