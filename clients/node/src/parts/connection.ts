// One ordered, pipelined connection. It never resends: once it fails, it has failed for good.
import type { Socket, Words } from "../driver.js";
import { explained, says } from "../errors.js";
import type { Reply } from "../replies.js";

export const LONGEST_SILENCE_MS = 2500;
/** Opening takes several round trips. */
const SHORTEST_OPENING_MS = 1000;
const TICK_MS = 100;
export const IDLE_MS = 60_000;
/** More commands than this wait here, where renewals can pass them. */
const MOST_UNANSWERED = 256;

export interface Request {
  /** How long the server may stay silent. */
  readonly patienceMs: number;
  /** Is called at the moment of writing. Undefined withdraws it, and is then its reply. */
  write(): Words | undefined;
  answer(error: unknown, reply?: Reply): void;
}

export interface Owner {
  socket(): Promise<Socket>;
  /** Why the connection is of no more use, if it is not. */
  obsolete(): Error | undefined;
  /** Hears of each command's error, and says whether the connection is still good. */
  survives(error: unknown): boolean;
  onOpen(): void;
  onFailure(): void;
}

export class SilenceError extends Error {}

export class Connection {
  isOpen = false;
  failure: unknown;
  private socket: Socket | undefined;
  /** Each request, and whether it is a renewal. */
  private readonly unsent = new Map<Request, boolean>();
  private readonly unanswered = new Set<Request>();
  private othersUnanswered = 0;
  /** The least of any request since the server last owed nothing. */
  private patienceMs = Infinity;
  /** Counted in ticks and not by the clock, since a pause of this process is no silence. */
  private quietMs = 0;
  /** It keeps the process alive only while a reply is owed. */
  private readonly ticker = setInterval(() => this.tick(), TICK_MS);

  constructor(private readonly owner: Owner) {
    this.open().catch((error) => this.fail(error));
  }

  send(request: Request, isRenewal = false): void {
    if (this.failure) return queueMicrotask(() => request.answer(this.failure));
    if (this.isOpen && this.unanswered.size === 0) {
      [this.quietMs, this.patienceMs] = [0, Infinity];
      this.ticker.ref();
    }
    this.patienceMs = Math.min(this.patienceMs, request.patienceMs);
    if (this.isOpen && isRenewal) return this.write(request, 0);
    this.unsent.set(request, isRenewal);
    if (this.isOpen) this.flush();
  }

  call(write: Request["write"], patienceMs = LONGEST_SILENCE_MS): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const answer: Request["answer"] = (error, reply) => (error ? reject(error) : resolve(reply));
      this.send({ patienceMs, write, answer });
    });
  }

  fail(error: unknown): void {
    if (!this.failure) this.owner.onFailure();
    this.close(error);
  }

  close(reason: unknown): void {
    if (this.failure) return;
    this.failure = reason;
    clearInterval(this.ticker);
    this.socket?.close();
    for (const request of [...this.unanswered, ...this.unsent.keys()]) request.answer(reason);
    this.unanswered.clear();
    this.unsent.clear();
  }

  private async open(): Promise<void> {
    const socket = await this.owner.socket();
    if (this.failure) return;
    this.socket = socket;
    await socket.open((error) => this.fail(error));
    // A frozen server accepts connections too, and would later run all that was written to them.
    const pong = new Promise((resolve, reject) => socket.send(["PING"], resolve, reject));
    await pong.catch((error) => says(error, /^NOPERM/) || Promise.reject(error));
    if (this.failure) return socket.close();
    [this.isOpen, this.quietMs] = [true, 0];
    for (const [request, isRenewal] of this.unsent) {
      if (isRenewal && this.unsent.delete(request)) this.write(request, 0);
    }
    this.flush();
    this.owner.onOpen();
  }

  private flush(): void {
    for (const request of this.unsent.keys()) {
      if (this.othersUnanswered >= MOST_UNANSWERED) return;
      this.unsent.delete(request);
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
      if (error && !this.owner.survives(error)) this.fail(error);
      if (this.unsent.size > 0) this.flush();
      request.answer(error && explained(error), reply);
    };
    this.socket!.send(words, (reply) => answer(undefined, reply), answer);
  }

  private tick(): void {
    const obsolete = this.owner.obsolete();
    if (obsolete) return this.fail(obsolete);
    if (this.isOpen && this.unanswered.size === 0) {
      this.ticker.unref();
      if (this.quietMs >= IDLE_MS) this.close(new Error("the connection was idle"));
    } else if (this.quietMs >= Math.max(this.patienceMs, this.isOpen ? 0 : SHORTEST_OPENING_MS)) {
      this.fail(new SilenceError(`no reply from the server for ${this.quietMs} ms`));
    }
    this.quietMs += TICK_MS;
  }
}
