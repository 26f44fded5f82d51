// Turns JavaScript values into the arguments of a command.
import { inspect } from "node:util";
import { toSeconds, toUnixMs, type Duration } from "./time.js";

/** A key, member, holder or value. */
export type Data = string | Uint8Array;
export type Argument = Data | number;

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

/** An unknown option is an error, because ignoring a misspelt `nx` would hand out a taken lease. */
export function encode(options: object, encoders: Record<string, Encoder>): Argument[] {
  if (typeof options !== "object") throw new TypeError(`expected options: ${inspect(options)}`);
  for (const name of Object.keys(options)) {
    if (!Object.hasOwn(encoders, name)) throw new TypeError(`unknown option '${name}'`);
  }
  return Object.entries(encoders).flatMap(([name, encoder]) => {
    const value = (options as Record<string, never>)[name];
    return value === undefined ? [] : encoder(value);
  });
}

export const HOLD_OPTIONS = {
  nx: flag("NX"),
  value: valued("VALUE"),
  holder: valued("HOLDER"),
  maxCard: valued("MAXCARD"),
};
const WRITE_OPTIONS = { xx: flag("XX"), ...HOLD_OPTIONS, trim: flag("TRIM") };
export const ADD_OPTIONS = { gt: flag("GT"), lt: flag("LT"), ...WRITE_OPTIONS };
export const TOUCH_OPTIONS = { at: instant("PAT"), ...WRITE_OPTIONS };
export const SCAN_OPTIONS = { match: valued("MATCH"), count: valued("COUNT") };
