// A connection of the package's own. It fails for good, and counts silence as a failure.
import { toWire, type Argument, type Wire } from "../arguments.js";
import type { Connection, Driver, Home } from "../driver.js";
import { explained, says } from "../errors.js";
import type { Reply } from "../replies.js";
import { NoReplyError } from "../time.js";

/** A server that vanishes closes no connection, so this much silence counts as a loss. */
export const SILENCE_MS = 5000;
const TICK_MS = 500;
const HUNG_UP = "the server hung up on a new connection, as it does at its max number of clients";

export type Done = (error: unknown, reply?: Reply) => void;

export const promised = (start: (done: Done) => void): Promise<Reply> =>
  new Promise((resolve, reject) =>
    start((error, reply) => (error ? reject(error) : resolve(reply))),
  );

export class Link {
  readonly node: string;
  /** Resolves when it is open. */
  readonly ready: Promise<void>;
  opened = false;
  /** It is to get no new commands, though replies may still come. */
  retired = false;
  /** Why it closed. */
  failure?: unknown;
  /** The server turned the connection away, so it ran none of the commands. */
  refused = false;

  private connection?: Connection;
  /** What is to be done once it has opened, or failed to. */
  private backlog: (() => void)[] = [];
  private pending = 0;
  private limitMs = 0;
  private heardAt = performance.now();
  /** Ticks are counted and the clock is not read, since a pause of this process is no silence. */
  private quietTicks = 0;
  private readonly ticker = setInterval(() => this.tick(), TICK_MS).unref();

  /** `keepIdle` says whether to stay open after that long with nothing to do. */
  constructor(
    private readonly driver: Driver,
    home: Home,
    private readonly keepIdle: (idleMs: number) => boolean = () => true,
  ) {
    this.node = driver.nodeAt(home.slot);
    this.expect(SILENCE_MS);
    this.ready = promised((done) => this.backlog.push(() => done(this.failure)));
    this.ready.catch(() => {});
    this.open(home).catch((error) => this.fail(error));
  }

  /** The link fails if the server says nothing for `limitMs`. */
  send(command: string, args: Argument[], limitMs = SILENCE_MS): Promise<Reply> {
    return promised((done) => this.post(command, args.map(toWire), done, limitMs));
  }

  /** Like `send`, without the promises that would add half to the cost of a renewal. */
  post(command: string, args: Wire[], done: Done, limitMs = SILENCE_MS): void {
    if (this.failure) return queueMicrotask(() => done(this.failure));
    if (!this.opened) {
      this.backlog.push(() => this.post(command, args, done, limitMs));
      return;
    }
    this.expect(limitMs);
    this.connection!.send(command, args).then(
      (reply) => {
        this.heard();
        done(undefined, reply);
      },
      (error) => {
        this.heard();
        this.learnFrom(error);
        done(this.failure ?? explained(error, command, args));
      },
    );
  }

  /** Retires the link if it has been silent for that long. It may only be slow, so it stays open. */
  doubt(ms: number): void {
    // Timers can fire a little early.
    if (this.retired || this.pending === 0 || performance.now() - this.heardAt < ms * 0.9) return;
    this.retired = true;
    this.driver.rediscover(this.node);
  }

  close(reason: unknown = new Error("the connection was closed")): void {
    if (this.failure) return;
    this.failure = reason;
    this.retired = true;
    clearInterval(this.ticker);
    this.connection?.close();
    for (const resume of this.backlog.splice(0)) resume();
  }

  private async open(home: Home): Promise<void> {
    const connection = await this.driver.connectionTo(home);
    if (this.failure) return;
    this.connection = connection;
    await connection.open((error) => this.fail(error));
    if (this.failure) return connection.close();
    this.opened = true;
    this.heard();
    for (const resume of this.backlog.splice(0)) resume();
  }

  private learnFrom(error: unknown): void {
    if (!this.driver.isReply(error)) this.fail(error);
    // The name that led here may lead to the new primary by now.
    if (says(error, /^READONLY /)) this.retired = true;
    if (says(error, /^(MOVED|CLUSTERDOWN|READONLY) /)) this.driver.rediscover(this.node);
  }

  private expect(limitMs: number): void {
    if (this.pending++ === 0) {
      this.heardAt = performance.now();
      this.quietTicks = this.limitMs = 0;
      this.ticker.ref();
    }
    this.limitMs = Math.max(this.limitMs, limitMs);
  }

  private heard(): void {
    this.heardAt = performance.now();
    this.quietTicks = 0;
    if (--this.pending === 0) this.ticker.unref();
  }

  private tick(): void {
    const quietMs = ++this.quietTicks * TICK_MS;
    if (this.pending === 0) {
      if (this.retired || !this.keepIdle(quietMs)) this.close();
    } else if (quietMs > this.limitMs) {
      this.fail(new NoReplyError(this.limitMs));
    }
  }

  private fail(error: unknown): void {
    if (this.failure) return;
    // A reset can wipe out the server's own last words.
    const wasReset = !this.opened && says(error, /\b(EPIPE|ECONNRESET)\b/);
    this.refused = wasReset
      ? this.driver.isConnected()
      : !this.opened && this.driver.isReply(error);
    this.close(wasReset && this.refused ? new Error(HUNG_UP, { cause: error }) : error);
    this.driver.rediscover(this.node);
  }
}
