// The conformance driver. clients/conformance/README.md has its protocol.
import { once } from "node:events";
import { createInterface } from "node:readline";
import * as expset from "expset";
import { BULK } from "./bulk.js";
import { CLIENTS } from "./clients.js";
import { COMMANDS, budget, duration, millis, optionsOf } from "./commands.js";

const connect = CLIENTS[process.argv[2]];
if (!connect) throw new Error(`the flavours are ${Object.keys(CLIENTS).join(" and ")}`);

/** What each request has made, by its id. */
const made = new Map();

const ERRORS = [
  [expset.HoldRefusedError, "refused"],
  [expset.HoldLostError, "lost"],
  [expset.UnavailableError, "unavailable"],
  [expset.NotReplicatedError, "replicas"],
  [expset.ModuleNotLoadedError, "no-module"],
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
  const options = optionsOf(
    request,
    "ttl nx maxcard value holder linger rejoin wait replicas at_least at_most timeout",
  );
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
    block.done.then(() => started(null), failed);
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
    const observed = [];
    const client = await connect(request, {
      timeout: request.default_timeout && duration(request.default_timeout),
      observer: request.observe ? (event) => observed.push(event) : undefined,
    });
    const close = () => client.sets.close().then(client.close);
    made.set(request.id, { ...client, observed, close });
  },
  observed: ({ observed }) =>
    observed.map((event) => ({
      ...event,
      waited: event.waited && Math.round(event.waited.ms),
      error: event.error && textOf(event.error),
    })),
  command: ({ sets }, request) => COMMANDS[request.name](sets, request),
  close: async (thing) => void (await thing.close()),

  hold: ({ sets }, request) =>
    enter(request, (...rest) => sets.hold(request.key, request.member, ...rest)),
  lock: ({ sets }, request) =>
    enter(request, (...rest) =>
      sets[request.try ? "tryLock" : "lock"](request.key, request.member, ...rest),
    ),
  semaphore: ({ sets }, request) =>
    enter(request, (...rest) =>
      sets[request.try ? "trySemaphore" : "semaphore"](request.key, request.slots, ...rest),
    ),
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
    control?.abort();
    // A block whose hold is lost has had its signal's only event.
    fail?.(control.signal.reason);
    await done.catch(() => {});
  },

  async reserve({ sets }, request) {
    const control = new AbortController();
    const options = { ...optionsOf(request, "wait timeout when_down"), signal: control.signal };
    const done = sets.reserve(request.budgets.map(budget), options);
    made.set(request.id, { control, done });
    const { allowed, checked, retryAfter, limits, headers } = await done;
    return {
      allowed,
      checked,
      retry: millis(retryAfter),
      limits: limits.map(({ remaining, resetAfter }) => ({ remaining, reset: millis(resetAfter) })),
      headers,
    };
  },
  async settle({ done: reserved }, { id, key, amount, amounts }) {
    // A promise cannot be cancelled: a caller can only stop waiting for it.
    const done = reserved.then((call) =>
      amounts ? call.settle(amounts) : call.settle(key, amount),
    );
    made.set(id, { done });
    return done;
  },

  async watch({ sets }, { id, key, ...request }) {
    const watch = await sets.watch(key, optionsOf(request, "timeout"));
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
  waiters({ sets }, request) {
    made.set(request.id, BULK.waiters(sets, request, duration(request.ttl)));
  },
  tally: ({ tally }) => tally(),
  delays: ({ delays }) => delays.splice(0),
  renew: ({ pipeline }, request) => BULK.renew(pipeline, request),
};

async function answer(request) {
  const { id, op, of } = request;
  try {
    return { id, ok: (await OPERATIONS[op](made.get(of), request)) ?? null };
  } catch (error) {
    return { id, error: kindOf(error), message: textOf(error) };
  }
}

// node-redis 5 logs to stdout.
const reply = console.log;
console.log = console.error;

createInterface({ input: process.stdin })
  .on("line", async (line) => reply(JSON.stringify(await answer(JSON.parse(line)))))
  .on("close", () => process.exit(0));
