// Turns JavaScript values into the arguments of a command.
import { randomUUID } from "node:crypto";
import { inspect } from "node:util";
import { toMs, toSeconds, toUnixMs, type Duration } from "./time.js";

/** A key, member, holder or value. */
export type Data = string | Uint8Array;
export type Argument = Data | number;
/** What the clients send. Both are much faster with strings, so those stay strings. */
export type Wire = string | Buffer;

export const toWire = (argument: Argument): Wire =>
  typeof argument === "string" || typeof argument === "number"
    ? String(argument)
    : toBuffer(argument);

export function withPrefix(prefix: Data, key: Data): Wire {
  if (typeof prefix === "string" && typeof key === "string") return prefix + key;
  return Buffer.concat([toBuffer(prefix), toBuffer(key)]);
}

/** A Map compares Buffers by identity, and UTF-8 would merge names that are not text. */
export const identity = (name: Wire): string => toBuffer(name).toString("latin1");

/** 32 random hex digits. */
export const randomId = (): string => randomUUID().replaceAll("-", "");

export function toBuffer(argument: Argument): Buffer {
  if (typeof argument === "string" || typeof argument === "number") {
    return Buffer.from(String(argument));
  }
  if (argument instanceof Uint8Array) {
    return Buffer.from(argument.buffer, argument.byteOffset, argument.byteLength);
  }
  throw new TypeError(`expected a string or a Buffer: ${inspect(argument)}`);
}

type Encoder = (value: never) => Argument[];

export const flag = (word: string) => (wanted: boolean) => (wanted ? [word] : []);
export const valued = (word: string) => (value: Argument) => [word, value];
export const span = (word: string) => (duration: Duration) => [word, toSeconds(duration)];
export const instant = (word: string) => (time: Date) => [word, toUnixMs(time)];

/** A duration that may be zero, in ms. One that is left out is zero. */
export function optionalMs(name: string, duration: Duration | undefined): number {
  const ms = duration === undefined ? 0 : toMs(duration);
  if (!(ms >= 0)) throw new RangeError(`${name} must be zero or more: ${inspect(duration)}`);
  return ms;
}

/** A `timeout` option, in ms. */
export function timeoutMs(timeout: Duration | undefined, otherwise: number): number {
  const ms = timeout === undefined ? otherwise : toMs(timeout);
  if (!(ms > 0)) throw new RangeError(`timeout must be above zero: ${inspect(timeout)}`);
  return ms;
}

/** The server refuses WAIT 0, which here means not to wait. */
export const waitClause = (ms: number): string[] => (ms > 0 ? ["WAIT", toSeconds({ ms })] : []);

/** An unknown option is an error, because ignoring a misspelt `nx` would hand out a taken lease. */
export function checkOptions(options: object, known: string[] = []): void {
  if (typeof options !== "object") throw new TypeError(`expected options: ${inspect(options)}`);
  for (const name of Object.keys(options)) {
    if (!known.includes(name)) throw new TypeError(`unknown option '${name}'`);
  }
}

export function encode(options: object, encoders: Record<string, Encoder>): Argument[] {
  checkOptions(options, Object.keys(encoders));
  return Object.entries(encoders).flatMap(([name, encoder]) => {
    const value = (options as Record<string, never>)[name];
    return value === undefined ? [] : encoder(value);
  });
}

const HOLD_OPTIONS = {
  nx: flag("NX"),
  value: valued("VALUE"),
  holder: valued("HOLDER"),
  maxCard: valued("MAXCARD"),
};
const WRITE_OPTIONS = { xx: flag("XX"), ...HOLD_OPTIONS, trim: flag("TRIM") };
export const ADD_OPTIONS = { gt: flag("GT"), lt: flag("LT"), ...WRITE_OPTIONS };
export const TOUCH_OPTIONS = { at: instant("PAT"), ...WRITE_OPTIONS };
export const ACQUIRE_OPTIONS = { maxCard: valued("MAXCARD"), value: valued("VALUE") };
export const SCAN_OPTIONS = { match: valued("MATCH"), count: valued("COUNT") };
