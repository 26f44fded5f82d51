export class ExpsetError extends Error {}

/** The server does not know the command. */
export class ModuleNotLoadedError extends ExpsetError {
  override name = "ModuleNotLoadedError";
}

/** The member is taken, the set is full, or the wait ran out. The block did not run. */
export class HoldRefusedError extends ExpsetError {
  override name = "HoldRefusedError";
}

/** The hold ended before its block did. */
export class HoldLostError extends ExpsetError {
  override name = "HoldLostError";
}

/** Too few replicas had the grant in time, so it was released. The block did not run. */
export class NotReplicatedError extends ExpsetError {
  override name = "NotReplicatedError";
}

/** The server could not be reached within `timeout`. The cause is the last failure. */
export class UnavailableError extends ExpsetError {
  override name = "UnavailableError";

  constructor(key: unknown, cause: unknown = new Error("no reply from the server")) {
    super(`the server for '${key}' could not be reached in time`, { cause });
  }
}

export const closedError = () => new ExpsetError("the client is closed");

export const says = (error: unknown, pattern: RegExp): boolean =>
  error instanceof Error && pattern.test(error.message);

/** The server's errors start with a code in capitals. The system's have theirs in `code`. */
export const isReply = (error: unknown): boolean =>
  says(error, /^[A-Z]{3,}( |$)/) && !("code" in (error as Error));

/** Adds what to do, if the error means that the module is missing. */
export function explained(cause: unknown): unknown {
  const command = /^ERR unknown command '(EXPSET\.\w+)'/.exec((cause as Error)?.message)?.[1];
  if (!command) return cause;
  const advice =
    "load expset 0.4.0 or later, with 'loadmodule /path/to/libexpset.so' in redis.conf";
  return new ModuleNotLoadedError(`the server does not know ${command}: ${advice}`, { cause });
}

export const warn = (message: string, cause?: unknown): void =>
  process.emitWarning(cause ? `${message}: ${cause}` : message, "ExpsetWarning");
