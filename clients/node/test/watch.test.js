import assert from "node:assert/strict";
import { test } from "node:test";
import { HOUR, LIBRARIES, connect, fileScope, follow, gives, newKey } from "./clients.js";
import { launch, until } from "./servers.js";

const server = await launch(fileScope, "single");

for (const library of LIBRARIES) {
  test(`a snapshot and then the changes: ${library}`, async (t) => {
    const [sets, key] = [await connect(t, library, server, { keyPrefix: "app:" }), newKey()];
    await sets.add(key, "a", HOUR, { value: "1" });
    const { watch, take } = await follow(t, sets, key);
    assert.deepEqual(watch.members, [{ member: "a", value: "1" }]);
    await sets.update(key, "a", "2");
    await sets.add(key, "b", HOUR, { maxCard: 1, trim: true });
    await sets.rem(key, "b");
    await sets.add(key, "c", { ms: 1 }, { value: "3" });
    await gives(take(3), ["updated a 2", "left a 2 trimmed", "joined b"]);
    assert.deepEqual(watch.members, [{ member: "b", value: null }]);
    await gives(take(3), ["left b removed", "joined c 3", "left c 3 expired"]);
  });

  test(`a reader that is far behind gets the net effect: ${library}`, async (t) => {
    const [sets, key] = [await connect(t, library, server), newKey()];
    await sets.add(key, "old", HOUR);
    const [slow, quick] = [await follow(t, sets, key), await follow(t, sets, key)];
    const names = Array.from({ length: 500 }, (_, index) => `m${index}`);
    await sets.rem(key, "old");
    for (let round = 0; round < 10; round++) {
      await sets.mAdd(
        key,
        names.map((name) => [name, HOUR]),
      );
      await sets.rem(key, names);
      await quick.take(1000);
    }
    await sets.add(key, "new", HOUR);
    await gives(
      quick.take(2).then((changes) => changes[1]),
      "joined new",
    );
    await gives(slow.take(2), ["left old", "joined new"]);
  });

  test(`what waiting cannot mend is an error, for that watch alone: ${library}`, async (t) => {
    const [sets, key, sound] = [await connect(t, library, server), newKey(), newKey()];
    const watches = [await follow(t, sets, key), await follow(t, sets, sound)];
    await server.run("SET", key, "text");
    await assert.rejects(watches[0].take(1), /WRONGTYPE/);
    assert.match(watches[0].watch.trouble.message, /WRONGTYPE/);
    await assert.rejects(sets.watch(key), /WRONGTYPE/);
    await sets.add(sound, "a", HOUR);
    await gives(watches[1].take(1), ["joined a"]);
  });

  test(`a signal closes it, here and on the server: ${library}`, async (t) => {
    const [sets, control] = [await connect(t, library, server), new AbortController()];
    const watched = (count) =>
      until(async () => (await server.run("INFO", "expset")).includes(`expset_watches:${count}\r`));
    await watched(0);
    const { changes } = await follow(t, sets, newKey(), { signal: control.signal });
    const next = changes.next();
    await watched(1);
    control.abort();
    await gives(next, { done: true, value: undefined });
    await watched(0);
    await assert.rejects(sets.watch(newKey(), { signal: control.signal }), { name: "AbortError" });
  });

  test(`it retries until its client is closed: ${library}`, async (t) => {
    const sets = await connect(t, library, server);
    const { take } = await follow(t, sets, newKey(), { onRetry: sets.quit });
    const ends = assert.rejects(take(1), /closed/);
    const reader = async () =>
      /id=(\d+) .*cmd=expset.receive/i.exec(await server.run("CLIENT", "LIST"));
    await until(async () => (await server.run("INFO", "expset")).includes("expset_inboxes:1\r"));
    await until(reader);
    await server.run("CLIENT", "KILL", "ID", (await reader())[1]);
    await ends;
  });
}
