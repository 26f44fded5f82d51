// What a user meets first: the library's version, and a server for her own tests.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { createExpset } from "expset/redis";
import { startServer } from "expset/testing";
import { createSentinel } from "redis";
import { HOUR, connect, gives, isOldest } from "./clients.js";

for (const [name, client] of [
  ["redis", "createClient()"],
  ["ioredis", "createClient({ lazyConnect: true })"],
]) {
  test(`${name} 4 is refused by name`, { skip: isOldest }, async () => {
    const program = `import { createExpset } from "expset/${name}"; import library from "${name}";
      createExpset(library.${client});`;
    const run = promisify(execFile)(
      process.execPath,
      ["--import=./libraries.js", "--input-type=module", "-e", program],
      { cwd: import.meta.dirname, env: { ...process.env, LIBRARIES: "refused" } },
    );
    await assert.rejects(run, new RegExp(`expset needs ${name} 5 or later, not 4\\.\\d+`));
  });
}

test("under Sentinel, node-redis 5 is told what to add", { skip: !isOldest }, () => {
  const sentinel = createSentinel({ name: "expset", sentinelRootNodes: [] });
  assert.throws(() => createExpset(sentinel), /redis 5\.0\.0 .*nodeClientOptions/);
});

test("a Sentinel client's prefix is found", { skip: isOldest }, async () => {
  const sentinel = createSentinel({ name: "expset", sentinelRootNodes: [], keyPrefix: "app:" });
  const sent = [];
  sentinel.sendCommand = async (_readOnly, words) => sent.push(words);
  await createExpset(sentinel).card("room");
  assert.deepEqual(sent, [["EXPSET.CARD", "app:room"]]);
});

test("startServer gives a server with the module, and stops it", async (t) => {
  const server = await startServer({ config: { "expset.rules": "room:* FEED feed:{room:*}" } });
  t.after(server.stop);
  const sets = await connect(t, "node-redis", server);
  await gives(
    sets.lock("jobs", "job", { ttl: HOUR }, ({ held }) => held),
    true,
  );
  assert.equal((await sets.rule("room:1")).feed, "feed:{room:1}");
  await server.stop();
  const timeout = { ms: 300 };
  await assert.rejects(sets.lock("jobs", "job", { ttl: HOUR, timeout }, assert.fail), {
    name: "UnavailableError",
  });
});

test("startServer says what to install, or why the server did not start", async () => {
  await assert.rejects(startServer({ server: "no-such-server" }), /install Redis .*REDIS_SERVER/);
  await assert.rejects(startServer({ module: "no-such.so" }), /install expset.*EXPSET_MODULE/);
  await assert.rejects(startServer({ module: import.meta.filename }), /failed to load/);
});
