// The conformance driver. clients/conformance/README.md has its protocol.
import { once } from "node:events";
import { createInterface } from "node:readline";
import { HoldLostError, HoldRefusedError, ModuleNotLoadedError, NoFeedError } from "expset";
import { BULK } from "./bulk.js";
import { CLIENTS } from "./clients.js";
import { COMMANDS, budget, duration, millis, optionsOf } from "./commands.js";

const connect = CLIENTS[process.argv[2]];
if (!connect) throw new Error(`the flavours are ${Object.keys(CLIENTS).join(" and ")}`);

/** What each request has made, by its id. */
const made = new Map();

const ERRORS = [
  [HoldRefusedError, "refused"],
  [HoldLostError, "lost"],
  [NoFeedError, "no-feed"],
  [ModuleNotLoadedError, "no-module"],
];
const kindOf = (error) =>
  ERRORS.find(([type]) => error instanceof type)?.[1] ??
  (error?.name === "AbortError" ? "cancelled" : "other");
const textOf = (error) => `${error}${error?.cause ? `: ${textOf(error.cause)}` : ""}`;

/** Replies when the block has started. */
function enter(request, helper) {
  const control = new AbortController();
  const block = { control };
  made.set(request.id, block);
  const options = optionsOf(request, "ttl nx maxcard value holder linger rejoin wait replicas");
  return new Promise((started, failed) => {
    block.done = helper({ ...options, signal: control.signal }, (hold) => {
      started({ held: hold.held, token: hold.token });
      return new Promise((end, fail) => {
        Object.assign(block, { hold, end, fail });
        hold.signal.addEventListener(
          "abort",
          () => control.signal.aborted && fail(control.signal.reason),
        );
      });
    });
    block.done.catch(failed);
  });
}

async function collect(view) {
  try {
    for await (const { event, member, value } of view.watch)
      view.events.push([event, member, value]);
  } catch (error) {
    view.error = error;
  }
}

const OPERATIONS = {
  async connect(_, request) {
    made.set(request.id, await connect(request));
  },
  command: ({ sets }, request) => COMMANDS[request.name](sets, request),
  close: (thing) => void thing.close(),

  hold: ({ sets }, request) =>
    enter(request, (...rest) => sets.hold(request.key, request.member, ...rest)),
  lock: ({ sets }, request) =>
    enter(request, (...rest) => sets.lock(request.key, request.member, ...rest)),
  semaphore: ({ sets }, request) =>
    enter(request, (...rest) => sets.semaphore(request.key, request.slots, ...rest)),
  held: ({ hold }) => hold.held,
  async lost({ hold: { signal } }) {
    if (!signal.aborted) await once(signal, "abort");
  },
  spin({ hold: { signal } }, request) {
    const [end, nothing] = [
      performance.now() + request.for,
      new Int32Array(new SharedArrayBuffer(4)),
    ];
    while (!signal.aborted && performance.now() < end) Atomics.wait(nothing, 0, 0, 2);
    return !signal.aborted;
  },
  set: ({ hold }, { value }) => hold.setValue(value),
  async leave(block, { fail }) {
    const own = new Error("the block failed");
    if (fail) block.fail(own);
    else block.end();
    await block.done.catch((error) => error === own || Promise.reject(error));
  },
  async cancel({ control, fail, done }) {
    control.abort();
    // A block whose hold is lost has had its signal's only event.
    fail?.(control.signal.reason);
    await done.catch(() => {});
  },

  async reserve({ sets }, request) {
    const control = new AbortController();
    const options = { ...optionsOf(request, "wait"), signal: control.signal };
    const done = sets.reserve(request.budgets.map(budget), options);
    made.set(request.id, { control, done });
    const { allowed, retryAfter, limits, headers } = await done;
    return {
      allowed,
      retry: millis(retryAfter),
      limits: limits.map(({ remaining, resetAfter }) => ({ remaining, reset: millis(resetAfter) })),
      headers,
    };
  },
  settle: async ({ done }, { key, amount }) => (await done).settle(key, amount),

  async watch({ sets }, { id, key, feed }) {
    const watch = await sets.watch(key, { feed });
    const view = { watch, events: [], close: () => watch.close() };
    made.set(id, view);
    void collect(view);
  },
  view({ watch, events, error = watch.trouble }) {
    const members = Object.fromEntries(watch.members.map(({ member, value }) => [member, value]));
    return { members, events, trouble: error && textOf(error) };
  },

  async holds({ sets }, request) {
    made.set(request.id, await BULK.holds(sets, request, duration(request.ttl)));
  },
  async watches({ sets }, request) {
    made.set(request.id, await BULK.watches(sets, request));
  },
  tally: (tally) => tally(),
  renew: ({ pipeline }, request) => BULK.renew(pipeline, request),
  memory() {
    globalThis.gc();
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  },
};

async function answer(request) {
  const { id, op, of } = request;
  try {
    return { id, ok: (await OPERATIONS[op](made.get(of), request)) ?? null };
  } catch (error) {
    return { id, error: kindOf(error), message: textOf(error) };
  }
}

createInterface({ input: process.stdin })
  .on("line", async (line) => console.log(JSON.stringify(await answer(JSON.parse(line)))))
  .on("close", () => process.exit(0));
