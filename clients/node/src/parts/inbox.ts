// One inbox on one node: its RECEIVE loop, and the watches and waits that it serves.
import { identity, type Wire } from "../arguments.js";
import { says, warn } from "../errors.js";
import type { Reply } from "../replies.js";
import { now } from "../time.js";
import { SilenceError, type Connection } from "./connection.js";
import type { Node } from "./router.js";

const RECEIVE_SECONDS = "2";
const SILENCE_MS = 5000;
const LONGEST_SILENCE_MS = 60_000;
const IDLE_MS = 60_000;

export interface Listener {
  /** Gets what follows the message's kind and key. */
  receive(kind: string, fields: Reply[]): void;
  /** No more will come. */
  end(error: unknown): void;
}

/** A wait is known by its key, and its member and holder, or its ID. */
const waitName = (names: readonly Wire[]): string => JSON.stringify(names.map(identity));

export class Inbox {
  readonly name: Promise<string>;
  failure: unknown;
  private readonly watches = new Map<string, Set<Listener>>();
  private readonly waits = new Map<string, Set<Listener>>();
  private usedAt = now();
  private patienceMs: number;

  constructor(
    private readonly node: Node,
    private readonly connection: Connection,
    previous: Inbox | undefined,
  ) {
    this.patienceMs = previous?.patienceMs ?? SILENCE_MS;
    this.name = connection.call(() => ["EXPSET.INBOX"]).then(String);
    this.name.then((name) => this.loop(name)).catch((error) => this.end(error));
  }

  /** Returns the function that unregisters it. Register first: a message can precede the reply. */
  addWait(names: readonly Wire[], listener: Listener): () => void {
    const name = waitName(names);
    this.register(this.waits, name, listener);
    return () => void this.unregister(this.waits, name, listener);
  }

  addWatch(key: Wire, listener: Listener): void {
    this.register(this.watches, identity(key), listener);
  }

  /** The server has one watch for a key, however many listen to it here. */
  removeWatch(key: Wire, listener: Listener, name: string): void {
    if (!this.unregister(this.watches, identity(key), listener)) return;
    const { commands } = this.node;
    commands
      .call(() => ["EXPSET.UNWATCH", key, name])
      // A copy that arrived late could cancel a newer watch.
      .catch((error) => commands.failure && this.end(error));
  }

  /** Hears of the error of a command that named this inbox. */
  check(error: unknown): void {
    if (says(error, /^NOINBOX\b/)) this.end(error);
  }

  private register(table: Map<string, Set<Listener>>, name: string, listener: Listener): void {
    if (this.failure) throw this.failure;
    this.usedAt = now();
    if (!table.get(name)?.add(listener)) table.set(name, new Set([listener]));
  }

  /** True if it was the last under that name. */
  private unregister(table: Map<string, Set<Listener>>, name: string, listener: Listener): boolean {
    const listeners = table.get(name);
    return !!listeners?.delete(listener) && listeners.size === 0 && table.delete(name);
  }

  private async loop(name: string): Promise<never> {
    while (now() - this.usedAt < IDLE_MS || this.watches.size + this.waits.size > 0) {
      const messages: Reply[][] = await this.connection
        .call(() => ["EXPSET.RECEIVE", name, "WAIT", RECEIVE_SECONDS], this.patienceMs)
        .catch((error) => {
          // A huge snapshot on its way looks like silence too.
          if (error instanceof SilenceError)
            this.patienceMs = Math.min(this.patienceMs * 2, LONGEST_SILENCE_MS);
          throw error;
        });
      if (messages.length === 0) this.patienceMs = SILENCE_MS;
      for (const message of messages) this.deliver(message);
    }
    throw new Error("the inbox was idle");
  }

  private deliver([word, key, ...fields]: Reply[]): void {
    const kind = String(word);
    const isOutcome = kind === "acquire" || kind === "mallow";
    const listeners = isOutcome
      ? this.waits.get(waitName([key, ...fields.splice(0, fields.length - 2)]))
      : this.watches.get(identity(key));
    for (const listener of listeners ?? []) listener.receive(kind, fields);
  }

  private end(error: unknown): void {
    if (this.failure) return;
    this.failure = error;
    const listeners = [...this.waits.values(), ...this.watches.values()].flatMap((set) => [...set]);
    this.waits.clear();
    this.watches.clear();
    if (listeners.length > 0 && !this.node.router.isClosed) {
      warn(
        `the inbox on ${this.node.address} has ended, so its watches and waits start again`,
        error,
      );
    }
    // Closing ends it on the server too.
    if (listeners.length > 0) this.connection.fail(error);
    else this.connection.close(error);
    for (const listener of listeners) listener.end(error);
  }
}
