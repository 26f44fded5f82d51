// One inbox on one node: its RECEIVE loop, and the watches and waits that it serves.
import { identity, type Wire } from "../arguments.js";
import { says, warn } from "../errors.js";
import type { Reply } from "../replies.js";
import { now } from "../time.js";
import { IDLE_MS, SilenceError, type Connection } from "./connection.js";
import type { Node } from "./router.js";

const RECEIVE_SECONDS = "2";
const SILENCE_MS = 5000;
const LONGEST_SILENCE_MS = 60_000;

export interface Listener {
  /** Gets what follows the names in a message. */
  receive(kind: string, fields: Reply[]): void;
  /** No more will come. */
  end(error: unknown): void;
}

/** A watch is known by its key. A wait also has its member and holder, or its ID. */
const topicOf = (names: readonly Wire[]): string => JSON.stringify(names.map(identity));

export class Inbox {
  readonly name: Promise<string>;
  failure: unknown;
  private readonly listeners = new Map<string, Set<Listener>>();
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

  /** Call it before the command, whose reply a message can precede. Returns what undoes it. */
  listen(names: readonly Wire[], listener: Listener): () => void {
    if (this.failure) throw this.failure;
    this.usedAt = now();
    const topic = topicOf(names);
    const listeners = this.listeners.get(topic) ?? new Set();
    this.listeners.set(topic, listeners.add(listener));
    return () => {
      if (!listeners.delete(listener) || listeners.size > 0) return;
      this.listeners.delete(topic);
      // The server has one watch for a key, however many listen to it here.
      if (names.length === 1 && !this.failure) void this.unwatch(names[0]!);
    };
  }

  /** Hears of the error of a command that named this inbox. */
  check(error: unknown): void {
    if (says(error, /^NOINBOX\b/)) this.end(error);
  }

  private async unwatch(key: Wire): Promise<void> {
    const [name, commands] = [await this.name, this.node.commands()];
    const isWanted = () => this.listeners.has(topicOf([key]));
    const reply = commands.call(() => (isWanted() ? undefined : ["EXPSET.UNWATCH", key, name]));
    // A copy that arrived late could cancel a newer watch.
    await reply.catch((error) => commands.failure && this.end(error));
  }

  private async loop(name: string): Promise<never> {
    while (this.listeners.size > 0 || now() - this.usedAt < IDLE_MS) {
      const patienceMs = this.patienceMs;
      const messages: Reply[][] = await this.connection
        .call(() => ["EXPSET.RECEIVE", name, "WAIT", RECEIVE_SECONDS], patienceMs)
        .catch((error) => {
          // A huge snapshot on its way looks like silence too.
          if (error instanceof SilenceError)
            this.patienceMs = Math.min(patienceMs * 2, LONGEST_SILENCE_MS);
          throw error;
        });
      if (messages.length === 0) this.patienceMs = SILENCE_MS;
      for (const [word, ...fields] of messages) {
        const kind = String(word);
        const names = fields.splice(0, kind === "acquire" ? 3 : kind === "mallow" ? 2 : 1);
        for (const listener of this.listeners.get(topicOf(names)) ?? [])
          listener.receive(kind, fields);
      }
    }
    throw new Error("the inbox was idle");
  }

  private end(error: unknown): void {
    if (this.failure) return;
    this.failure = error;
    // Closing the connection ends the inbox on the server too.
    if (this.listeners.size === 0) return this.connection.close(error);
    this.connection.fail(error);
    if (!this.node.router.isClosed) warn(`the inbox on ${this.node.address} has ended`, error);
    for (const listeners of this.listeners.values()) listeners.forEach((each) => each.end(error));
  }
}
