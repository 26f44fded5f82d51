// Reads replies, whichever protocol and client shaped them.
import { NEVER } from "./time.js";

/** A reply whose strings are Buffers. Its shape depends on the command. */
export type Reply = any;

const NEVER_EXPIRES = -1;
const NOT_LIVE = -2;

// A client may be set to give numbers as strings.
export const isOne = (reply: Reply): boolean => Number(reply) === 1;
export const isLive = (reply: Reply): boolean => Number(reply) !== NOT_LIVE;

export const timeLeft = (reply: Reply): number =>
  Number(reply) === NEVER_EXPIRES ? Infinity : Number(reply);

export const date = (reply: Reply): Date =>
  Number(reply) === NEVER_EXPIRES ? NEVER : new Date(Number(reply));

/** RESP3 has one array a row, and RESP2 one flat array. */
export function rows(reply: Reply[], width: number): Reply[][] {
  if (Array.isArray(reply[0])) return reply;
  return Array.from({ length: reply.length / width }, (_, row) =>
    reply.slice(row * width, (row + 1) * width),
  );
}

/** A map comes as an object, a Map, or names and values in turn. */
export function fields(reply: Reply): Record<string, Reply> | null {
  if (reply instanceof Map) return Object.fromEntries(reply);
  return Array.isArray(reply) ? Object.fromEntries(rows(reply, 2)) : reply;
}

export const isWaiting = (reply: Reply): boolean =>
  !Array.isArray(reply) && String(reply) === "WAITING";

export const numberOrNull = (reply: Reply): number | null =>
  reply === null ? null : Number(reply);

const CHANGES = ["joined", "updated", "removed", "expired", "trimmed"] as const;
export const isChange = (kind: string): kind is (typeof CHANGES)[number] =>
  CHANGES.includes(kind as never);
