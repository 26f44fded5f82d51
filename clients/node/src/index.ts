// What does not depend on the Redis client. "expset/redis" and "expset/ioredis" export it too.
export { FOREVER, NEVER, type Duration } from "./time.js";
export { HoldLostError, HoldRefusedError, ModuleNotLoadedError, NoFeedError } from "./errors.js";
export type { Data } from "./arguments.js";
export type { Expset } from "./expset.js";
export type { Hold, HoldOptions } from "./hold.js";
export type * from "./types.js";
export type { Watch, WatchOptions } from "./watch.js";
