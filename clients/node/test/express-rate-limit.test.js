// The store, through the real library and Express.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import express from "express";
import { rateLimit } from "express-rate-limit";
import { ExpsetStore } from "expset/express-rate-limit";
import { LIBRARIES, connect, fileScope, gives, newKey } from "./clients.js";
import { startServer, until } from "./servers.js";

const server = await startServer(fileScope);

/** The path is the status to answer with. */
async function serve(t, library, options, storeOptions) {
  const [sets, prefix] = [await connect(t, library, server), newKey()];
  const store = new ExpsetStore(sets, { prefix, ...storeOptions });
  const limiter = rateLimit({
    windowMs: 600_000,
    limit: 2,
    keyGenerator: () => "user",
    standardHeaders: "draft-8",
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
    assert.match((await get()).headers.get("RateLimit"), /r=1; t=\d+/);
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

test("a limit of 0 refuses all, and one that is a function needs its highest value", async (t) => {
  await gives((await serve(t, "ioredis", { limit: 0, validate: false })).statuses(1), [429]);
  const { get } = await serve(t, "ioredis", { limit: () => 1 });
  assert.match((await get()).text, /needs the option limit/);
  const { statuses, counts } = await serve(t, "ioredis", { limit: () => 1 }, { limit: 3 });
  await gives(statuses(5), [200, 429, 429, 429, 429]);
  await counts(3);
});
