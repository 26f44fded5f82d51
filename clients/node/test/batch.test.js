// The typed methods in the user's own transactions and pipelines.
import assert from "node:assert/strict";
import { test } from "node:test";
import { FOREVER, ModuleNotLoadedError } from "expset";
import {
  HOUR,
  LIBRARIES,
  RESP_TYPES,
  connect,
  everyClient,
  fileScope,
  gives,
  isOldest,
  newKey,
} from "./clients.js";
import { launch } from "./servers.js";

const [server, cluster, sentinel, bare] = await Promise.all(
  [["single"], ["cluster"], ["sentinel"], ["single", "--no-module"]].map((kind) =>
    launch(fileScope, ...kind),
  ),
);
const underSentinel = LIBRARIES.map((library) => ({
  name: `${library}, Sentinel`,
  connect: (t, options) => connect(t, library, sentinel, { kind: "sentinel", ...options }),
}));

const BATCHES = {
  transaction: (client) => [client.multi(), {}],
  pipeline: (client) =>
    client.pipeline ? [client.pipeline(), {}] : [client.multi(), { asPipeline: true }],
};

for (const client of [...everyClient(server, cluster), ...underSentinel]) {
  for (const [kind, begin] of Object.entries(BATCHES)) {
    test(`a ${kind} gives typed results: ${client.name}`, async (t) => {
      const [sets, key] = [await client.connect(t, { keyPrefix: "app:" }), newKey()];
      const [batch, options] = begin(sets.client);
      const limits = { limit: 5, window: HOUR };
      const calls = (commands) => [
        commands.add(key, "a", FOREVER, { value: "é" }),
        commands.entries(key, { withTtl: true }),
        commands.acquire(key, "a", HOUR, "rival"),
        commands.info(key).then(({ live }) => live),
        commands
          .mAllow([{ key: `${key}:calls`, limits }], { id: "r" })
          .then(({ allowed }) => allowed),
        commands.settle(`${key}:calls`, "r", 3),
        commands.sum(`${key}:calls`),
        commands.popMembers(key, 5),
      ];
      const { results, replies } = await sets.exec(batch.incr(`${key}:own`), calls, options);
      const entry = { member: "a", value: "é", ttl: FOREVER };
      assert.deepEqual(results, [true, [entry], null, 1, true, true, 3n, ["a"]]);
      assert.equal([replies[0]].flat().at(-1), 1);
    });
  }
}

for (const library of LIBRARIES) {
  test(`a bad argument stops the whole batch: ${library}`, async (t) => {
    const [sets, key] = [await connect(t, library, server), newKey()];
    const calls = (commands) => [commands.add(key, "a", HOUR), commands.add(key, "b", 30)];
    await assert.rejects(sets.exec(sets.client.multi(), calls), /needs its unit/);
    await assert.rejects(sets.exec(sets.client, calls), /multi\(\)/);
    await gives(sets.card(key), 0);
  });

  test(`a batch throws what the server refuses: ${library}`, async (t) => {
    const [sets, key] = [await connect(t, library, server), newKey()];
    const card = (commands) => [commands.card(key)];
    await assert.rejects(
      sets.exec(sets.client.multi().set(key, "text"), card),
      /WRONGTYPE|1 commands failed/,
    );
    await sets.client.watch(key);
    await server.run("DEL", key);
    await assert.rejects(sets.exec(sets.client.multi(), card), /watched key/);
    const without = await connect(t, library, bare);
    await assert.rejects(without.exec(without.client.multi(), card), ModuleNotLoadedError);
  });

  test(`a batch keeps bytes, or says that it cannot: ${library}`, async (t) => {
    const [sets, key, bytes] = [await connect(t, library, server), newKey(), Buffer.from([0xff])];
    const calls = (commands) => [commands.add(key, bytes, HOUR), commands.pop(key)];
    const client =
      sets.client.withTypeMapping?.({ [RESP_TYPES.BLOB_STRING]: Buffer }) ?? sets.client;
    // node-redis 5.0 applies no type mapping to a transaction.
    const options = { asPipeline: isOldest && client !== sets.client };
    assert.deepEqual((await sets.binary.exec(client.multi(), calls, options)).results, [
      true,
      bytes,
    ]);
    if (client !== sets.client)
      await assert.rejects(sets.binary.exec(sets.client.multi(), calls), /BLOB_STRING/);
  });
}
