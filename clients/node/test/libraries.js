// With `node --import`, swaps each library for the one that package.json has as NAME-$LIBRARIES.
import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

const LIBRARY = /^(redis|ioredis|express-rate-limit)(?=\/|$)/;

export const resolve = (specifier, context, next) =>
  next(specifier.replace(LIBRARY, `$1-${process.env.LIBRARIES}`), context);

if (isMainThread) register(import.meta.url);
