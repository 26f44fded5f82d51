// Moments that are too brief to hit from outside the process. Both libraries share this code.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { FOREVER } from "expset";
import { HOUR, connect, fileScope, gives, newKey } from "./clients.js";
import { launch, until } from "./servers.js";

const server = await launch(fileScope, "single");
const [ttl, limits] = [HOUR, { limit: 1, window: HOUR }];
/** More than lie between a reply and its caller. */
const MICROTASKS = 30;

/** `intercept` gets each command of the helpers, and a function that sends it. */
async function intercepted(t, intercept, expset) {
  const sets = await connect(t, "node-redis", server, { expset });
  const duplicate = sets.client.duplicate.bind(sets.client);
  sets.client.duplicate = (options) => {
    const copy = duplicate(options);
    const send = copy.sendCommand.bind(copy);
    copy.sendCommand = async (words, how) => intercept(words, () => send(words, how));
    return copy;
  };
  return sets;
}

/** Runs `action` that many microtasks after the first reply to a command. */
function afterReply(name, microtasks, action) {
  let reply;
  return (words, send) => {
    if (words[0] !== name || reply) return send();
    let moment = (reply = send());
    for (let count = 0; count < microtasks; count++) moment = moment.then();
    moment.then(action);
    return reply;
  };
}

const untilAborted = ({ signal }) => signal.aborted || once(signal, "abort");

test("a grant that comes as its call is cancelled is given back", async (t) => {
  for (let microtasks = 0; microtasks < MICROTASKS; microtasks++) {
    for (const name of ["EXPSET.ACQUIRE", "EXPSET.MALLOW"]) {
      const [control, key] = [new AbortController(), newKey()];
      const [{ signal }, abort] = [control, () => control.abort()];
      const sets = await intercepted(t, afterReply(name, microtasks, abort));
      const call =
        name === "EXPSET.ACQUIRE"
          ? sets.lock(key, "job", { ttl, signal }, untilAborted)
          : sets.reserve({ key, limits }, { signal }).then(({ refund }) => refund());
      await call.catch((error) => assert.equal(error.name, "AbortError"));
      await gives(sets.card(key), 0);
      await sets.close();
    }
  }
});

test("a grant that comes during close is released", async (t) => {
  for (let microtasks = 0; microtasks < MICROTASKS; microtasks++) {
    let closed;
    const [key, close] = [newKey(), () => (closed = sets.close())];
    const sets = await intercepted(t, afterReply("EXPSET.ACQUIRE", microtasks, close));
    const lock = sets.lock(key, "job", { ttl }, untilAborted);
    await assert.rejects(lock, /closed|lost/);
    await closed;
    await gives(sets.card(key), 0);
  }
});

test("close releases a grant that is being repeated for its replicas", async (t) => {
  let [acquires, closed] = [0, undefined];
  const key = newKey();
  const sets = await intercepted(t, async ([name], send) => {
    const reply = await send();
    if (name !== "EXPSET.ACQUIRE" || ++acquires < 2) return reply;
    closed = sets.close();
    return sleep(50, reply);
  });
  await assert.rejects(sets.lock(key, "job", { ttl, replicas: 1 }, assert.fail), /closed/);
  await closed;
  await gives(sets.card(key), 0);
});

test("replicas has its time limit even if its connection keeps failing", async (t) => {
  const sets = await intercepted(t, ([name], send) =>
    name === "WAIT" ? Promise.reject(new Error("broken")) : send(),
  );
  const [key, options] = [newKey(), { ttl: { seconds: 2 }, replicas: 1, wait: FOREVER }];
  await assert.rejects(sets.lock(key, "job", options, assert.fail), { name: "NotReplicatedError" });
  await gives(sets.card(key), 0);
});

test("a setValue that is resent after its block leaves the holder's next hold alone", async (t) => {
  let [isBusy, change] = [true, undefined];
  const sets = await intercepted(t, (words, send) =>
    isBusy && words.includes("late") ? Promise.reject(new Error("BUSY with a script")) : send(),
  );
  const [key, options] = [newKey(), { ttl, holder: "tab" }];
  await sets.hold(key, "a", options, ({ setValue }) => {
    change = assert.rejects(setValue("late"), /was left/);
  });
  await sets.hold(key, "a", { ...options, value: "next" }, async () => {
    isBusy = false;
    await change;
    await gives(sets.get(key, "a"), "next");
  });
});

test("a plain call that waits is released or refunded if it fails", async (t) => {
  const [lock, budget, wait] = [newKey(), newKey(), HOUR];
  let granted = 0;
  const sets = await intercepted(t, async ([name], send) => {
    const reply = await send();
    if (!/ACQUIRE|MALLOW/.test(name)) return reply;
    granted++;
    return new Promise(() => {});
  });
  const ends = [
    sets.acquire(lock, "job", ttl, "me", { wait }),
    sets.mAllow([{ key: budget, limits }], { wait }),
  ].map((call) => assert.rejects(call, /closed/));
  await until(() => granted >= 2);
  await Promise.all([sets.close(), ...ends]);
  await gives(Promise.all([sets.card(lock), sets.card(budget)]), [0, 0]);
});
