// A store for express-rate-limit: an exact sliding window, in which a refused request leaves no trace.
import { AsyncLocalStorage } from "node:async_hooks";
import type { ClientRateLimitInfo, Options, Store } from "express-rate-limit";
import { checkOptions, randomName } from "./arguments.js";
import type { Expset } from "./expset.js";
import type { Budget, MVerdict } from "./types.js";

export interface StoreOptions {
  /** Put before each client's key. Each limiter needs its own. "rate:" by default. */
  prefix?: string;
  /** The highest that the limiter's `limit` can be. Needed if that is a function. */
  limit?: number;
}

interface Hit {
  key: string;
  id: string;
  recorded: boolean;
}

export class ExpsetStore implements Store {
  readonly prefix: string;
  readonly #sets: Expset<unknown>;
  #limit: number | undefined;
  #windowMs = 0;
  /** The library tells `decrement` only the key, so this follows each request to it. */
  #hits: AsyncLocalStorage<Hit> | undefined;

  constructor(sets: Expset<unknown>, options: StoreOptions = {}) {
    checkOptions(options, ["prefix", "limit"]);
    this.#sets = sets;
    this.prefix = options.prefix ?? "rate:";
    this.#limit = options.limit;
  }

  init({ limit, windowMs, skipFailedRequests, skipSuccessfulRequests }: Options): void {
    if (typeof limit === "number") this.#limit = limit;
    this.#windowMs = windowMs;
    if (skipFailedRequests || skipSuccessfulRequests) this.#hits = new AsyncLocalStorage();
  }

  async increment(key: string): Promise<ClientRateLimitInfo> {
    // With an ID, a call that the client resends is counted once.
    const hit = { key, id: randomName(), recorded: false };
    this.#hits?.enterWith(hit);
    const verdict = await this.#sets.mAllow([this.#budget(key)], { id: hit.id });
    hit.recorded = verdict.allowed;
    const info = this.#describe(verdict);
    return verdict.allowed ? info : { ...info, totalHits: info.totalHits + 1 };
  }

  /** Takes back the current request's own hit, or outside a request the newest. */
  async decrement(key: string): Promise<void> {
    const hit = this.#hits?.getStore();
    if (hit?.key !== key) return this.#remove(key, { rev: true, count: 1 });
    // A refused request was never counted. Taking back another's hit would let a flood through.
    if (hit.recorded) await this.#sets.settle(this.prefix + key, hit.id, 0);
  }

  async get(key: string): Promise<ClientRateLimitInfo | undefined> {
    const info = this.#describe(await this.#sets.mAllow([this.#budget(key)], { peek: true }));
    return info.totalHits > 0 ? info : undefined;
  }

  async resetKey(key: string): Promise<void> {
    await this.#remove(key, {});
  }

  #budget(key: string): Budget {
    if (this.#limit === undefined) {
      throw new TypeError(
        "the limiter's limit is a function, so ExpsetStore needs the option limit: the highest that it returns",
      );
    }
    return {
      key: this.prefix + key,
      limits: { limit: this.#limit, window: { ms: this.#windowMs } },
    };
  }

  #describe({ allowed, retryAfter, limits }: MVerdict): ClientRateLimitInfo {
    const { used, resetAfter } = limits[0]!;
    const waitMs = Math.min((allowed ? resetAfter : retryAfter).ms, this.#windowMs);
    return { totalHits: used, resetTime: new Date(Date.now() + waitMs) };
  }

  async #remove(key: string, which: { rev?: boolean; count?: number }): Promise<void> {
    const hits = await this.#sets.binary.members(this.prefix + key, which);
    if (hits.length > 0) await this.#sets.rem(this.prefix + key, hits);
  }
}
