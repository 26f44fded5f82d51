// What does not depend on the Redis client. "expset/redis" and "expset/ioredis" export it too.
export { FOREVER, NEVER, type Duration } from "./time.js";
export {
  HoldLostError,
  HoldRefusedError,
  ModuleNotLoadedError,
  NotReplicatedError,
  UnavailableError,
} from "./errors.js";
export type { Data } from "./arguments.js";
export type { Batch, BatchResult } from "./commands/batch.js";
export type { Expset } from "./expset.js";
export type { Hold, Lease } from "./helpers/handle.js";
export type { Quota } from "./helpers/headers.js";
export type { Attempt, HoldOptions, LeaseOptions, LockOptions } from "./helpers/hold.js";
export type { NamedBudget, Reservation, ReserveOptions } from "./helpers/reserve.js";
export type { Watch, WatchOptions } from "./helpers/watch.js";
export type { ExpsetOptions, ObservedEvent, Observer } from "./session.js";
export type * from "./types.js";
