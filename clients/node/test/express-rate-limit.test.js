// The store, through the real libraries and Express.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import express from "express";
import { rateLimit } from "express-rate-limit";
import { slowDown } from "express-slow-down";
import { ExpsetStore } from "expset/express-rate-limit";
import { LIBRARIES, connect, fileScope, gives, newKey } from "./clients.js";
import { launch, until } from "./servers.js";

const server = await launch(fileScope, "single");

/** The path is the status to answer with. */
async function serve(t, library, options, middleware = rateLimit) {
  const [sets, prefix] = [await connect(t, library, server), newKey()];
  const store = new ExpsetStore(sets, { prefix });
  const limiter = middleware({
    windowMs: 600_000,
    ...(middleware === rateLimit && { limit: 2 }),
    keyGenerator: () => "user",
    standardHeaders: "draft-7",
    store,
    ...options,
  });
  const app = express().use(limiter);
  app.get("/:status", (request, response) => response.sendStatus(Number(request.params.status)));
  app.use((error, _request, response, _next) => response.status(500).send(error.message));
  const http = app.listen(0, "127.0.0.1");
  await once(http, "listening");
  t.after(() => http.close().closeAllConnections());
  async function get(status = 200) {
    const response = await fetch(`http://127.0.0.1:${http.address().port}/${status}`);
    return { status: response.status, headers: response.headers, text: await response.text() };
  }
  async function statuses(count) {
    const seen = [];
    while (seen.length < count) seen.push((await get()).status);
    return seen;
  }
  const key = `${prefix}user`;
  const counts = (hits) => until(async () => (await sets.card(key)) === hits);
  return { get, statuses, counts, limiter, store, key };
}

for (const library of LIBRARIES) {
  test(`it limits, with the standard headers, and can be read and reset: ${library}`, async (t) => {
    const { get, statuses, limiter, store } = await serve(t, library);
    await gives(limiter.getKey("user"), undefined);
    assert.match((await get()).headers.get("RateLimit"), /remaining=1, reset=\d+/);
    await gives(statuses(2), [200, 429]);
    const retryAfter = Number((await get()).headers.get("Retry-After"));
    assert.ok(retryAfter > 500 && retryAfter <= 600, `${retryAfter}`);
    assert.equal((await limiter.getKey("user")).totalHits, 2);
    await store.decrement("user");
    await gives(statuses(2), [200, 429]);
    await limiter.resetKey("user");
    await gives(statuses(3), [200, 200, 429]);
  });

  test(`a flood of refused requests stores nothing, and frees nothing: ${library}`, async (t) => {
    const { get, statuses, counts, key } = await serve(t, library, { skipFailedRequests: true });
    assert.equal((await get(404)).status, 404);
    await counts(0);
    await gives(statuses(2), [200, 200]);
    const stored = await server.run("ZRANGE", key, 0, -1);
    const flood = await Promise.all(Array.from({ length: 10 }, () => statuses(15)));
    assert.deepEqual(new Set(flood.flat()), new Set([429]));
    await gives(server.run("ZRANGE", key, 0, -1), stored);
  });

  test(`only failed logins count: ${library}`, async (t) => {
    const { get, statuses, counts } = await serve(t, library, { skipSuccessfulRequests: true });
    assert.equal((await get(401)).status, 401);
    for (let login = 0; login < 3; login++) {
      assert.equal((await get()).status, 200);
      await counts(1);
    }
    assert.equal((await get(401)).status, 401);
    await gives(statuses(1), [429]);
  });
}

test("the window slides", async (t) => {
  const { get } = await serve(t, "ioredis", { windowMs: 1000, limit: 1 });
  await until(async () => (await get()).status === 429);
  await until(async () => (await get()).status === 200);
});

for (const library of LIBRARIES) {
  test(`a limit can be a function, and a flood takes no more memory: ${library}`, async (t) => {
    let limit = 2;
    const { get, statuses, limiter, key } = await serve(t, library, {
      limit: () => limit,
      skipSuccessfulRequests: true,
    });
    const hits = async () => (await limiter.getKey("user"))?.totalHits;
    await get();
    await until(async () => (await hits()) === undefined);
    assert.deepEqual([(await get(401)).status, (await get(401)).status], [401, 401]);
    const bytes = await server.run("MEMORY", "USAGE", `${key}:count`);
    assert.deepEqual(new Set(await statuses(30)), new Set([429]));
    await gives(server.run("MEMORY", "USAGE", `${key}:count`), bytes);
    limit = 1000;
    await gives(statuses(1), [200]);
    await until(async () => (await hits()) === 32);
    await limiter.resetKey("user");
    await gives(server.run("KEYS", `${key}*`), []);
  });
}

test("a caller who keeps trying gets in again in each window", async (t) => {
  const { get } = await serve(t, "ioredis", { windowMs: 500, limit: () => 2 });
  for (const status of [429, 200, 429, 200]) {
    await until(async () => (await sleep(10), await get()).status === status);
  }
});

test("express-slow-down delays from the call after delayAfter", async (t) => {
  const delayed = [];
  const delayMs = (used) => (delayed.push(used), 1);
  const { statuses } = await serve(t, "node-redis", { delayAfter: 3, delayMs }, slowDown);
  await gives(statuses(6), Array(6).fill(200));
  assert.deepEqual(delayed, [4, 5, 6]);
});

test("limits as people write them", async (t) => {
  for (const [limit, expected] of [
    [0, [429, 429]],
    ["1", [200, 429]],
    [1.5, [200, 429]],
    [1e9, [200, 200]],
    [Infinity, [200, 200]],
  ]) {
    await gives((await serve(t, "ioredis", { limit, validate: false })).statuses(2), expected);
  }
});

test("a setting that the store cannot serve is an error at the start", async (t) => {
  const sets = await connect(t, "ioredis", server);
  const logged = t.mock.method(console, "error", () => {});
  /** Some versions of the library log the error in place of throwing it. */
  function errorOf(options, store = new ExpsetStore(sets)) {
    try {
      rateLimit({ store, validate: false, ...options });
      return String(logged.mock.calls.at(-1).arguments);
    } catch (error) {
      return String(error);
    }
  }
  const shared = new ExpsetStore(sets);
  rateLimit({ store: shared });
  assert.match(errorOf({ windowMs: 0 }), /windowMs must/);
  assert.match(errorOf({ limit: NaN }), /limit must/);
  assert.match(errorOf({ windowMs: Infinity }), /windowMs must/);
  assert.match(errorOf({}, shared), /prefix of its own/);
  await assert.rejects(shared.increment("user"), /prefix of its own/);
  assert.throws(() => new ExpsetStore(sets.client), /createExpset/);
});
