// A store for express-rate-limit and express-slow-down.
import { AsyncLocalStorage } from "node:async_hooks";
import type { ClientRateLimitInfo, Options, Store } from "express-rate-limit";
import { checkOptions, randomId } from "./arguments.js";
import { call } from "./driver.js";
import type { Expset } from "./expset.js";

const LONGEST_WINDOW_MS = 3653 * 86_400_000;
/** The highest limit that is kept in a set, which has a member for each request. */
const HIGHEST_LIMIT = 1e9;

/** Adds to a count, or with 0 reads it. The window starts with its first request. */
const COUNT = `
local hits = (tonumber(redis.call('GET', KEYS[1])) or 0) + ARGV[1]
local left = redis.call('PTTL', KEYS[1])
if left <= 0 then left = tonumber(ARGV[2]) end
if hits > 0 then redis.call('SET', KEYS[1], hits, 'PX', left) else redis.call('DEL', KEYS[1]) end
return {math.max(hits, 0), left}`;

export interface StoreOptions {
  /** Put before each client's key. Each limiter needs its own. "rate:" by default. */
  prefix?: string;
  /** @deprecated It has no effect, since the store serves any limit. */
  limit?: number;
}

/** How a limiter's requests are counted. */
interface Window {
  increment(key: string): Promise<ClientRateLimitInfo>;
  decrement(key: string): Promise<unknown>;
  get(key: string): Promise<ClientRateLimitInfo>;
  reset(key: string): Promise<unknown>;
}

const info = (totalHits: number, ms: number) => ({
  totalHits,
  resetTime: new Date(Date.now() + ms),
});

/** Exact for every span of the window. A refused request leaves no trace. */
function slidingWindow(sets: Expset<unknown>, limit: number, ms: number, skips: boolean): Window {
  // The library tells `decrement` only the key, so this follows each request to it.
  const hits = skips ? new AsyncLocalStorage<{ key: string; id?: string }>() : undefined;
  async function ask(key: string, mode: { id: string } | { peek: true }) {
    const verdict = await sets.mAllow([{ key, limits: { limit, window: { ms } } }], mode);
    const { used, nextAfter } = verdict.limits[0]!;
    const wait = verdict.allowed ? nextAfter : verdict.retryAfter;
    return { allowed: verdict.allowed, used, waitMs: Math.min(wait.ms, ms) };
  }
  async function remove(key: string, which: { rev?: boolean; count?: number }) {
    const members = await sets.binary.members(key, which);
    return members.length > 0 && sets.rem(key, members);
  }
  return {
    async increment(key) {
      // With an ID, a call that the client resends is counted once.
      const id = randomId();
      const hit: { key: string; id?: string } = { key };
      hits?.enterWith(hit);
      const { allowed, used, waitMs } = await ask(key, { id });
      if (allowed) hit.id = id;
      // The library does not decrement after this time, so it must cover this request's own hit.
      return allowed ? info(used, ms) : info(Math.max(used, limit) + 1, waitMs);
    },
    async decrement(key) {
      const hit = hits?.getStore();
      if (hit?.key !== key) return remove(key, { rev: true, count: 1 });
      // A refused request was never counted. Taking back another's hit would let a flood through.
      return hit.id && sets.settle(key, hit.id, 0);
    },
    get: (key) => ask(key, { peek: true }).then(({ used, waitMs }) => info(used, waitMs)),
    reset: (key) => remove(key, {}),
  };
}

/**
 * For a limit that the store is not told, so that it cannot know which requests were refused.
 * A sliding window that counted those would never reopen for a caller who keeps trying.
 */
function fixedWindow(sets: Expset<unknown>, ms: number): Window {
  const { send, prefixed } = sets["driver"];
  async function add(given: string, amount: number) {
    // The name differs from a sliding window's, since a limiter can change from one to the other.
    const key = prefixed(`${given}:count`);
    const [hits, leftMs] = await call(send, "EVAL", [COUNT, 1, key, amount, ms], { key });
    return info(Number(hits), Number(leftMs));
  }
  return {
    increment: (key) => add(key, 1),
    decrement: (key) => add(key, -1),
    get: (key) => add(key, 0),
    reset: (key) => add(key, -Number.MAX_SAFE_INTEGER),
  };
}

export class ExpsetStore implements Store {
  readonly prefix: string;
  readonly #sets: Expset<unknown>;
  /** The library only logs what `init` throws, so each request throws it again. */
  #window: Window | Error | undefined;

  constructor(sets: Expset<unknown>, options: StoreOptions = {}) {
    checkOptions(options, ["prefix", "limit"]);
    if (typeof sets?.mAllow !== "function")
      throw new TypeError("expected what createExpset returns");
    this.#sets = sets;
    this.prefix = options.prefix ?? "rate:";
  }

  init(options: Options): void {
    this.#window = this.#windowFor(options);
    if (this.#window instanceof Error) throw this.#window;
  }

  async increment(key: string): Promise<ClientRateLimitInfo> {
    return this.#counter.increment(this.prefix + key);
  }

  /** Takes back the current request's own hit, or outside a request the newest. */
  async decrement(key: string): Promise<void> {
    await this.#counter.decrement(this.prefix + key);
  }

  async get(key: string): Promise<ClientRateLimitInfo | undefined> {
    const found = await this.#counter.get(this.prefix + key);
    return found.totalHits > 0 ? found : undefined;
  }

  async resetKey(key: string): Promise<void> {
    await this.#counter.reset(this.prefix + key);
  }

  get #counter(): Window {
    if (this.#window && !(this.#window instanceof Error)) return this.#window;
    throw this.#window ?? new Error("no limiter has this ExpsetStore");
  }

  #windowFor({ limit, windowMs, ...options }: Options): Window | Error {
    if (this.#window)
      return new Error("each limiter needs an ExpsetStore with a prefix of its own");
    const ms = Math.ceil(windowMs);
    if (!(ms > 0 && ms <= LONGEST_WINDOW_MS)) {
      return new RangeError(`windowMs must be above zero and at most ten years: ${windowMs}`);
    }
    if (typeof limit === "function") return fixedWindow(this.#sets, ms);
    const most = Math.floor(limit);
    if (!(most >= 0)) return new RangeError(`limit must be zero or more: ${limit}`);
    // express-slow-down sets a limit of 0, and keeps its own threshold to itself.
    if (most === 0 || most > HIGHEST_LIMIT) return fixedWindow(this.#sets, ms);
    const skips = options.skipFailedRequests || options.skipSuccessfulRequests;
    return slidingWindow(this.#sets, most, ms, skips);
  }
}
