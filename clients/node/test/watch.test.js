import assert from "node:assert/strict";
import { test } from "node:test";
import { NoFeedError } from "expset";
import { HOUR, LIBRARIES, connect, feedOf, fileScope, follow, gives, newKey } from "./clients.js";
import { awaitText, startServer } from "./servers.js";

const server = await startServer(fileScope);

const GAPS = {
  trimmed: (feed) => server.run("XTRIM", feed, "MAXLEN", 1),
  emptied: (feed) => server.run("XTRIM", feed, "MAXLEN", 0),
  deleted: (feed) => server.run("DEL", feed),
  "made again": (feed) =>
    Promise.all([server.run("DEL", feed), server.run("XADD", feed, "*", "key", "other")]),
  disconnected: () => server.run("CLIENT", "KILL", "TYPE", "normal"),
};

for (const library of LIBRARIES) {
  test(`a snapshot and then the changes: ${library}`, async (t) => {
    const [sets, key] = [await connect(t, library, server, { keyPrefix: "app:" }), newKey()];
    await sets.add(key, "a", HOUR, { value: "1" });
    const { watch, take } = await follow(t, sets, key);
    assert.deepEqual(watch.members, [{ member: "a", value: "1" }]);
    await sets.add(`${key}:other`, "in the same feed", HOUR);
    await sets.update(key, "a", "2");
    await sets.add(key, "b", HOUR, { maxCard: 1, trim: true });
    await sets.rem(key, "b");
    await sets.add(key, "c", { ms: 1 }, { value: "3" });
    await gives(take(3), ["updated a 2", "left a 2 trimmed", "joined b"]);
    assert.deepEqual(watch.members, [{ member: "b", value: null }]);
    await gives(take(3), ["left b removed", "joined c 3", "left c 3 expired"]);
  });

  for (const [name, makeGap] of Object.entries(GAPS)) {
    test(`a gap is reported as its difference: ${name}, ${library}`, async (t) => {
      const [sets, key] = [await connect(t, library, server), newKey()];
      for (const member of ["stays", "goes", "changes"]) await sets.add(key, member, HOUR);
      const { take } = await follow(t, sets, key);
      await sets.rem(key, "goes");
      await sets.update(key, "changes", "new");
      await sets.add(key, "comes", HOUR);
      await makeGap(feedOf(key));
      assert.deepEqual((await take(3)).sort(), [
        "joined comes",
        "left goes",
        "updated changes new",
      ]);
      await server.run("EXPSET.REM", key, "stays");
      // An emptied feed cannot show that its next entry is the very next, hence a snapshot.
      await gives(take(1), [name === "emptied" ? "left stays" : "left stays removed"]);
    });
  }

  test(`a reset is reported as leaves: ${library}`, async (t) => {
    const [sets, key] = [await connect(t, library, server), newKey()];
    await sets.add(key, "a", HOUR, { value: "1" });
    const { take } = await follow(t, sets, key, { feed: feedOf(key) });
    await server.run("DEL", key);
    await gives(take(1), ["left a 1"]);
  });

  test(`native writes cause no double join and no stray leave: ${library}`, async (t) => {
    const [sets, key] = [await connect(t, library, server), newKey()];
    for (const member of "ab") await sets.add(key, member, HOUR);
    const { take } = await follow(t, sets, key);
    await server.run("ZADD", key, 4e12, "unseen");
    await server.run("ZREM", key, "a");
    await sets.rem(key, "unseen");
    await sets.add(key, "a", HOUR);
    await gives(take(1), ["updated a"]);
  });

  test(`an idle watch takes one snapshot, and close ends it: ${library}`, async (t) => {
    const fresh = await startServer(t);
    const { watch, changes } = await follow(t, await connect(t, library, fresh), newKey());
    const next = changes.next();
    await awaitText(fresh, "cmdstat_xinfo|stream:calls=2", "INFO", "commandstats");
    watch.close();
    await gives(next, { done: true, value: undefined });
    await awaitText(fresh, "connected_clients:2\r", "INFO", "clients");
    assert.match(await fresh.run("INFO", "commandstats"), /expset.snapshot:calls=1,/i);
  });

  test(`what waiting cannot mend is an error: ${library}`, async (t) => {
    const [sets, key] = [await connect(t, library, server), newKey()];
    await assert.rejects(sets.watch("no rule"), NoFeedError);
    await assert.rejects(sets.watch(key, { feed: "wrong" }), /feed:/);
    const { take } = await follow(t, sets, key);
    await server.run("SET", feedOf(key), "not a stream");
    await assert.rejects(take(1), /WRONGTYPE/);
  });

  test(`a watch retries until its client is closed: ${library}`, async (t) => {
    const fresh = await startServer(t);
    const sets = await connect(t, library, fresh);
    const { take } = await follow(t, sets, newKey(), { onRetry: sets.quit });
    await fresh.kill();
    await assert.rejects(take(1), /closed/i);
  });
}
