import type { Data } from "./arguments.js";
import { holding, type Hold, type HoldOptions } from "./hold.js";
import { Inspection } from "./inspection.js";
import { Watch, type WatchOptions } from "./watch.js";

/** expset's commands and helpers. `T` is how members, values and keys come back. */
export class Expset<T = string> extends Inspection<T> {
  /** The same commands on the same client, with Buffers for replies. */
  get binary(): Expset<Buffer> {
    return new Expset(this.driver, (data) => data);
  }

  /** Takes a snapshot of a set that has a FEED rule, and follows it on a connection of its own. */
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
    block: (hold: Hold) => Result | Promise<Result>,
  ): Promise<Result> {
    return holding(this.driver, this.prefixed(key), member, options, block);
  }
}
