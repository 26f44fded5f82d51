// Turns JavaScript values into the arguments of a command.
import { randomUUID } from "node:crypto";
import { inspect } from "node:util";
import { toSeconds, toUnixMs, type Duration } from "./time.js";

/** A key, member, holder or value. */
export type Data = string | Uint8Array;
export type Argument = Data | number;
/** What the clients send. Both are much faster with strings, so those stay strings. */
export type Wire = string | Buffer;

export function toWire(argument: Argument): Wire {
  if (typeof argument === "string" || typeof argument === "number") return String(argument);
  if (argument instanceof Uint8Array) return Buffer.from(argument);
  throw new TypeError(`expected a string or a Buffer: ${inspect(argument)}`);
}

export const toBuffer = (data: Data): Buffer =>
  Buffer.isBuffer(data) ? data : Buffer.from(toWire(data));

export function withPrefix(prefix: Data, key: Data): Wire {
  if (typeof prefix === "string" && typeof key === "string") return prefix + key;
  return Buffer.concat([toBuffer(prefix), toBuffer(key)]);
}

/** A Map compares Buffers by identity, and UTF-8 would merge names that are not text. */
export const identity = (name: Data): string => toBuffer(name).toString("latin1");

/** 32 random hex digits. */
export const randomId = (): string => randomUUID().replaceAll("-", "");

/** A command's options are a table of encoders, from which their type follows. */
type Encoders = Record<string, (value: never) => Argument[]>;
export type OptionsOf<E extends Encoders> = { [Name in keyof E]?: Parameters<E[Name]>[0] };

export const flag = (word: string) => (wanted: boolean) => (wanted ? [word] : []);
export const data = (word: string) => (value: Data) => [word, value];
export const count = (word: string) => (value: number) => [word, value];
export const span = (word: string) => (duration: Duration) => [word, toSeconds(duration)];
export const instant = (word: string) => (time: Date) => [word, toUnixMs(time)];

/** The server refuses WAIT 0, which here means not to wait. */
export const waitClause = (ms: number): string[] => (ms > 0 ? ["WAIT", toSeconds({ ms })] : []);

/** An unknown option is an error, because ignoring a misspelt `nx` would hand out a taken lease. */
export function checkOptions(options: object, known: string[] = []): void {
  if (typeof options !== "object") throw new TypeError(`expected options: ${inspect(options)}`);
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown) throw new TypeError(`unknown option '${unknown}'`);
}

export function encode(options: object, encoders: Encoders): Wire[] {
  checkOptions(options, Object.keys(encoders));
  return Object.entries(encoders).flatMap(([name, encoder]) => {
    const value = (options as Record<string, never>)[name];
    return value === undefined ? [] : encoder(value).map(toWire);
  });
}
