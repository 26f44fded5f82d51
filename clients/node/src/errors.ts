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

/** They came with expset 0.3.0, so an older ACL that lists commands lacks them. */
const NEWER_COMMANDS = /^EXPSET\.(ACQUIRE|SETTLE|MALLOW|FEEDCHECK)$/;
const NEWER_OPTIONS: Record<string, string> = {
  "EXPSET.ALLOW": "ID",
  "EXPSET.SNAPSHOT": "WITHEPOCH",
};

/** Adds what to do, if the error means that the module is missing or old, or the ACL too narrow. */
export function explained(cause: unknown, command: string, args: unknown[]): unknown {
  if (says(cause, /^ERR unknown command/) && command.startsWith("EXPSET.")) {
    return new ModuleNotLoadedError(
      `the server does not know ${command}: load expset 0.3.0 or later, ` +
        "with 'loadmodule /path/to/libexpset.so' in redis.conf",
      { cause },
    );
  }
  const option = NEWER_OPTIONS[command];
  const rejectsOption = new RegExp(`^ERR (syntax error.*'${option}'|wrong number of arg)`);
  if (option && args.includes(option) && says(cause, rejectsOption)) {
    return new ModuleNotLoadedError(`${command} with ${option} needs expset 0.3.0 or later`, {
      cause,
    });
  }
  if (NEWER_COMMANDS.test(command) && says(cause, /^NOPERM .* command$/)) {
    (cause as Error).message += `: add +${command.toLowerCase()} to the user's ACL`;
  }
  return cause;
}
