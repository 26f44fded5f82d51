// One ordered, pipelined connection. It never resends: once it fails, it has failed for good.
import type { Socket, Words } from "../driver.js";
import { explained, says } from "../errors.js";
import type { Reply } from "../replies.js";

export const LONGEST_SILENCE_MS = 2500;
/** Opening takes several round trips. */
const SHORTEST_OPENING_MS = 1000;
const TICK_MS = 100;
const IDLE_MS = 60_000;
/** More commands than this wait here, where renewals can pass them. */
const MOST_UNANSWERED = 256;

export interface Request {
  /** How long the server may stay silent. */
  readonly patienceMs: number;
  /** Is called at the moment of writing. Undefined withdraws it, and is then its reply. */
  write(): Words | undefined;
  answer(error: unknown, reply?: Reply): void;
}

/** What a connection needs of its node. */
export interface Endpoint {
  readonly address: string;
  socket(): Promise<Socket>;
  /** Why the node is of no more use, if it is not. */
  obsolete(): Error | undefined;
  /** Hears of each error, and says whether the connection is still good. */
  survives(error: unknown): boolean;
}

export class SilenceError extends Error {}

export class Connection {
  isOpen = false;
  failure: unknown;
  onOpen?: () => void;
  onFailure?: (error: unknown) => void;

  private socket: Socket | undefined;
  private readonly renewals = new Set<Request>();
  private readonly others = new Set<Request>();
  private readonly unanswered = new Set<Request>();
  private othersUnanswered = 0;
  /** The least of any request since the server last owed nothing. */
  private patienceMs = Infinity;
  /** Counted in ticks and not by the clock, since a pause of this process is no silence. */
  private quietMs = 0;
  private readonly ticker = setInterval(() => this.tick(), TICK_MS);

  constructor(
    private readonly node: Endpoint,
    delayMs = 0,
  ) {
    const open = () => this.open().catch((error) => this.fail(error));
    if (delayMs > 0) setTimeout(open, delayMs);
    else void open();
  }

  private get isIdle(): boolean {
    return this.isOpen && this.unanswered.size === 0;
  }

  send(request: Request, isRenewal = false): void {
    if (this.failure) return queueMicrotask(() => request.answer(this.failure));
    if (this.isIdle) {
      this.ticker.ref();
      this.quietMs = 0;
      this.patienceMs = Infinity;
    }
    this.patienceMs = Math.min(this.patienceMs, request.patienceMs);
    if (this.isOpen && isRenewal) return this.write(request, 0);
    (isRenewal ? this.renewals : this.others).add(request);
    if (this.isOpen) this.flush();
  }

  call(write: Request["write"], patienceMs = LONGEST_SILENCE_MS): Promise<Reply> {
    return new Promise((resolve, reject) =>
      this.send({
        patienceMs,
        write,
        answer: (error, reply) => (error ? reject(error) : resolve(reply)),
      }),
    );
  }

  close(reason: unknown): void {
    if (this.failure) return;
    this.failure = reason;
    clearInterval(this.ticker);
    this.socket?.close();
    const requests = [...this.unanswered, ...this.renewals, ...this.others];
    for (const list of [this.unanswered, this.renewals, this.others]) list.clear();
    for (const request of requests) request.answer(reason);
  }

  fail(error: unknown): void {
    if (this.failure) return;
    this.onFailure?.(error);
    this.close(error);
  }

  private async open(): Promise<void> {
    const socket = await this.node.socket();
    if (this.failure) return;
    this.socket = socket;
    await socket.open((error) => this.fail(error));
    // A frozen server accepts connections too, and would later run all that was written to them.
    await new Promise((resolve, reject) =>
      socket.send(["PING"], resolve, (error) => (says(error, /^NOPERM/) ? resolve : reject)(error)),
    );
    if (this.failure) return socket.close();
    this.isOpen = true;
    this.quietMs = 0;
    this.onOpen?.();
    for (const request of this.renewals) this.write(request, 0);
    this.renewals.clear();
    this.flush();
  }

  private flush(): void {
    for (const request of this.others) {
      if (this.othersUnanswered >= MOST_UNANSWERED) return;
      this.others.delete(request);
      this.write(request, 1);
    }
  }

  private write(request: Request, weight: 0 | 1): void {
    const words = request.write();
    if (!words) return request.answer(undefined);
    this.unanswered.add(request);
    this.othersUnanswered += weight;
    const answer = (error: unknown, reply?: Reply) => {
      if (!this.unanswered.delete(request)) return;
      this.quietMs = 0;
      this.othersUnanswered -= weight;
      if (error && !this.node.survives(error)) this.fail(error);
      if (this.others.size > 0) this.flush();
      request.answer(error && explained(error), reply);
    };
    this.socket!.send(words, (reply) => answer(undefined, reply), answer);
  }

  private tick(): void {
    const obsolete = this.node.obsolete();
    const limitMs = Math.max(this.patienceMs, this.isOpen ? 0 : SHORTEST_OPENING_MS);
    if (obsolete) {
      this.fail(obsolete);
    } else if (this.isIdle) {
      this.ticker.unref();
      if (this.quietMs >= IDLE_MS) this.close(new Error("the connection was idle"));
    } else if (this.quietMs >= limitMs) {
      this.fail(new SilenceError(`no reply from ${this.node.address} for ${this.quietMs} ms`));
    }
    this.quietMs += TICK_MS;
  }
}
