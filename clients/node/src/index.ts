// What does not depend on the Redis client. "expset/redis" and "expset/ioredis" export it too.
export { FOREVER, NEVER, type Duration } from "./time.js";
export { HoldLostError, HoldRefusedError, ModuleNotLoadedError, NoFeedError } from "./errors.js";
export type { Data } from "./arguments.js";
export type { Batch, BatchResult } from "./commands/batch.js";
export type { Expset } from "./expset.js";
export type { Quota } from "./headers.js";
export type { Hold, Lease } from "./holds/handle.js";
export type { HoldOptions, LeaseOptions } from "./holds/hold.js";
export type { NamedBudget, Reservation, ReserveOptions } from "./reserve.js";
export type * from "./types.js";
export type { Watch, WatchOptions } from "./watches/watch.js";
