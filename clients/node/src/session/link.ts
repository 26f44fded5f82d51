// A connection of the package's own. It fails for good, and counts silence as a failure.
import { toWire, type Argument, type Wire } from "../arguments.js";
import type { Connection, Driver, Home } from "../driver.js";
import { explained, says } from "../errors.js";
import type { Reply } from "../replies.js";
import { NoReplyError } from "../time.js";

/** A server that vanishes closes no connection, so this much silence counts as a loss. */
export const SILENCE_MS = 5000;
const TICK_MS = 500;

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
  private backlog: ((error?: unknown) => void)[] = [];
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
    this.ready = new Promise((resolve, reject) => {
      this.backlog.push((error) => (error ? reject(error) : resolve()));
    });
    this.ready.catch(() => {});
    this.open(home).catch((error) => this.fail(error));
  }

  /** The link fails if the server says nothing for `limitMs`. */
  send(command: string, args: Argument[], limitMs = SILENCE_MS): Promise<Reply> {
    if (this.failure) return Promise.reject(this.failure);
    const wire = args.map(toWire);
    if (this.opened) return this.transmit(command, wire, limitMs);
    return new Promise((resolve, reject) => {
      this.backlog.push((error) =>
        error ? reject(error) : resolve(this.transmit(command, wire, limitMs)),
      );
    });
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
    for (const abandon of this.backlog.splice(0)) abandon(reason);
  }

  private async open(home: Home): Promise<void> {
    const connection = await this.driver.connectionTo(home);
    if (this.failure) return;
    this.connection = connection;
    await connection.open((error) => this.fail(error));
    if (this.failure) return connection.close();
    this.opened = true;
    this.heard();
    for (const transmit of this.backlog.splice(0)) transmit();
  }

  private transmit(command: string, args: Wire[], limitMs: number): Promise<Reply> {
    this.expect(limitMs);
    return this.connection!.send(command, args).then(this.onReply, (error) => {
      this.heard();
      if (!this.driver.isReply(error)) this.fail(error);
      // The name that led here may lead to the new primary by now.
      if (says(error, /^READONLY /)) this.retired = true;
      if (says(error, /^(MOVED|CLUSTERDOWN|READONLY) /)) this.driver.rediscover(this.node);
      throw this.failure ?? explained(error, command, args);
    });
  }

  private readonly onReply = (reply: Reply): Reply => {
    this.heard();
    return reply;
  };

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
    this.refused = !this.opened && this.driver.isReply(error);
    this.close(error);
    this.driver.rediscover(this.node);
  }
}
