import { checkOptions, type Data, type Wire } from "./arguments.js";
import { runBatch, type Batch, type BatchResult } from "./commands/batch.js";
import { Inboxes } from "./commands/inboxes.js";
import type { Driver } from "./driver.js";
import type { Hold, Lease } from "./helpers/handle.js";
import { holding, resultOf } from "./helpers/hold.js";
import type { Block, HoldOptions, LeaseOptions, LockOptions } from "./helpers/hold.js";
import { reserve, type NamedBudget, type ReserveOptions } from "./helpers/reserve.js";
import { BACKGROUND_MS, ask, type Question } from "./helpers/wait.js";
import { Watch, type WatchOptions } from "./helpers/watch.js";
import { Retry } from "./parts/retry.js";
import type { Reply } from "./replies.js";
import { contextOf, sessionsOf, type Context, type ExpsetOptions } from "./session.js";
import { now, timeoutMs } from "./time.js";

/** Only a node-redis batch gives strings, and by then any bytes that were not text are lost. */
function asBytes(data: Buffer): Buffer {
  if (Buffer.isBuffer(data)) return data;
  throw new TypeError("for bytes, make the batch from a client that maps BLOB_STRING to Buffer");
}

/** expset's commands and helpers. `T` is how members, values and keys come back. */
export class Expset<T = string> extends Inboxes<T> {
  readonly #options: ExpsetOptions;
  readonly #timeoutMs: number;

  constructor(driver: Driver, text: (data: Buffer) => T, options: ExpsetOptions) {
    super(driver, text);
    checkOptions(options, ["timeout", "observer"]);
    [this.#options, this.#timeoutMs] = [options, timeoutMs(options.timeout)];
  }

  /** The same commands on the same client, with Buffers for replies. */
  get binary(): Expset<Buffer> {
    return new Expset(this.driver, asBytes, this.#options);
  }

  /**
   * Adds the calls that `build` lists to the client's `multi()` or `pipeline()`, and runs it.
   * node-redis has only `multi()`, which the option `asPipeline` runs without a transaction.
   */
  async exec<const Calls extends readonly unknown[]>(
    batch: { exec: unknown },
    build: (commands: Batch<T>) => Calls,
    options: { asPipeline?: boolean } = {},
  ): Promise<BatchResult<Calls>> {
    checkOptions(options, ["asPipeline"]);
    const queue = this.driver.queueOn(batch, options.asPipeline ?? false);
    return runBatch(this.driver, this.text, queue, build);
  }

  /** Takes a snapshot of a set, and follows its changes. */
  watch(key: Data, options: WatchOptions = {}): Promise<Watch<T>> {
    return Watch.start(this.context, this.text, key, options);
  }

  /**
   * Keeps a member alive while `block` runs, and returns its result. `nx` makes it a lease.
   *
   * Throws HoldRefusedError if `nx` or `maxCard` refuses. If the hold is lost, the block's signal
   * aborts at once, and HoldLostError is thrown when the block ends.
   */
  async hold<R>(key: Data, member: Data, options: HoldOptions, block: Block<Hold, R>): Promise<R> {
    const attempt = await holding(this.context, { helper: "hold", key, member }, options, block);
    return resultOf(attempt, key, member);
  }

  /** Like `hold`, as the only holder of `name`. It can wait its turn, and has a fencing token. */
  async lock<R>(key: Data, name: Data, options: LockOptions, block: Block<Lease, R>): Promise<R> {
    return resultOf(await this.tryLock(key, name, options, block), key, name);
  }

  /** Like `lock`, with a refusal as a value. */
  tryLock<R>(key: Data, name: Data, options: LockOptions, block: Block<Lease, R>) {
    return holding(this.context, { helper: "lock", key, member: name }, options, block);
  }

  /** Like `lock`, for one of `slots` places. */
  async semaphore<R>(key: Data, slots: number, options: LeaseOptions, block: Block<Lease, R>) {
    return resultOf(await this.trySemaphore(key, slots, options, block), key);
  }

  /** Like `semaphore`, with a refusal as a value. */
  trySemaphore<R>(key: Data, slots: number, options: LeaseOptions, block: Block<Lease, R>) {
    return holding(this.context, { helper: "semaphore", key, slots }, options, block);
  }

  /** Charges a call to all the budgets or none. Test the result's `allowed`. */
  reserve(budgets: NamedBudget | NamedBudget[], options: ReserveOptions = {}) {
    return reserve(this.context, [budgets].flat(), options);
  }

  /**
   * Releases all holds on this client, whose blocks see them as lost, and ends its waits and
   * watches. The client stays open.
   */
  async close(): Promise<void> {
    const sessions = [...sessionsOf(this.driver).values()];
    await Promise.all(sessions.map((session) => session.close(this.#timeoutMs)));
  }

  /** A call that waits would block the user's connection, so it waits by the inbox. */
  protected override ask(question: Question, waitMs: number, ...more: Wire[]): Promise<Reply> {
    if (waitMs === 0 || more.length > 0) return super.ask(question, waitMs, ...more);
    const { session } = this.context;
    const retry = new Retry(session, question.key, { deadline: now() + this.#timeoutMs });
    return ask(retry, question, now() + waitMs, this.#timeoutMs).catch((error) => {
      const options = { deadline: now() + BACKGROUND_MS, isCleanup: true };
      for (const words of retry.uncertain ? question.undo : []) {
        new Retry(session, question.key, options).send(() => words).catch(() => {});
      }
      throw error;
    });
  }

  private get context(): Context {
    return contextOf(this.driver, this.#options);
  }
}
