import { checkOptions, type Arguments, type Data } from "./arguments.js";
import { runBatch, type Batch, type BatchResult } from "./commands/batch.js";
import { Inspection } from "./commands/inspection.js";
import type { Route } from "./driver.js";
import type { Hold, Lease } from "./holds/handle.js";
import {
  holding,
  planHold,
  planLease,
  type Block,
  type HoldOptions,
  type LeaseOptions,
} from "./holds/hold.js";
import type { Reply } from "./replies.js";
import { reserve, type NamedBudget, type Reservation, type ReserveOptions } from "./reserve.js";
import { waitAlone } from "./session/waiting.js";
import { Watch, type WatchOptions } from "./watches/watch.js";

/** Only a node-redis batch gives strings, and by then any bytes that were not text are lost. */
function asBytes(data: Buffer): Buffer {
  if (Buffer.isBuffer(data)) return data;
  throw new TypeError("for bytes, make the batch from a client that maps BLOB_STRING to Buffer");
}

/** expset's commands and helpers. `T` is how members, values and keys come back. */
export class Expset<T = string> extends Inspection<T> {
  /** The same commands on the same client, with Buffers for replies. */
  get binary(): Expset<Buffer> {
    return new Expset(this.driver, asBytes);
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

  /** Takes a snapshot of a set that has a FEED rule, and follows its changes. */
  async watch(key: Data, { feed, ...options }: WatchOptions = {}): Promise<Watch<T>> {
    const feedName = feed === undefined ? undefined : this.prefixed(feed);
    return Watch.start(this.driver, this.text, this.prefixed(key), feedName, options);
  }

  /**
   * Keeps a member alive while `block` runs, and returns its result. `nx` makes it a lease.
   *
   * Throws HoldRefusedError if `nx` or `maxCard` refuses. If the hold is lost, the block's signal
   * aborts at once, and HoldLostError is thrown when the block ends.
   */
  async hold<Result>(
    key: Data,
    member: Data,
    options: HoldOptions,
    block: Block<Hold, Result>,
  ): Promise<Result> {
    return holding(this.driver, planHold(this.prefixed(key), member, options), block);
  }

  /** Like `hold`, as the only holder of `name`. It can wait its turn, and has a fencing token. */
  async lock<Result>(
    key: Data,
    name: Data,
    options: LeaseOptions,
    block: Block<Lease, Result>,
  ): Promise<Result> {
    return holding(this.driver, planLease(this.prefixed(key), { member: name }, options), block);
  }

  /** Like `lock`, for one of `slots` places. */
  async semaphore<Result>(
    key: Data,
    slots: number,
    options: LeaseOptions,
    block: Block<Lease, Result>,
  ): Promise<Result> {
    return holding(this.driver, planLease(this.prefixed(key), { slots }, options), block);
  }

  /** Charges a call to all the budgets or none. Test the result's `allowed`. */
  async reserve(
    budgets: NamedBudget | NamedBudget[],
    options: ReserveOptions = {},
  ): Promise<Reservation> {
    return reserve(this.driver, [budgets].flat(), options);
  }

  protected override sendWaiting(
    name: string,
    args: Arguments,
    route: Route,
    ms: number,
  ): Promise<Reply> {
    if (ms === 0) return super.sendWaiting(name, args, route, ms);
    return waitAlone(this.driver, route.key, `EXPSET.${name}`, args, ms);
  }
}
