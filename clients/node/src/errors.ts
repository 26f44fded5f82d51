export class ExpsetError extends Error {}

/** The server has no expset module, or one too old for the command. */
export class ModuleNotLoadedError extends ExpsetError {
  override name = "ModuleNotLoadedError";
}

/** No rule gives the key a feed, so it cannot be watched. */
export class NoFeedError extends ExpsetError {
  override name = "NoFeedError";
}

/** The member is taken, or the set is full. The block did not run. */
export class HoldRefusedError extends ExpsetError {
  override name = "HoldRefusedError";
}

/** The hold ended before its block did. */
export class HoldLostError extends ExpsetError {
  override name = "HoldLostError";
}

export const says = (error: unknown, pattern: RegExp): boolean =>
  error instanceof Error && pattern.test(error.message);

export async function explainingMissingModule<T>(command: string, reply: Promise<T>): Promise<T> {
  try {
    return await reply;
  } catch (cause) {
    if (!says(cause, /^ERR unknown command/)) throw cause;
    throw new ModuleNotLoadedError(
      `the server does not know ${command}: load expset 0.2.0 or later, ` +
        "with 'loadmodule /path/to/libexpset.so' in redis.conf",
      { cause },
    );
  }
}
