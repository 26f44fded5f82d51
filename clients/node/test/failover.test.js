// Watches and holds, through failovers that lose writes and through a slot migration.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HoldLostError } from "expset";
import { HOUR, LIBRARIES, connect, follow, gives } from "./clients.js";
import { awaitReplica, awaitText, startCluster, startServer, until } from "./servers.js";

const [ROOM, JOBS] = ["fed:{b}", "jobs:{b}"];

const each = (items, action) => Promise.all(items.map(action));
const connectBoth = (t, server, kind) =>
  each(LIBRARIES, (library) => connect(t, library, server, { kind }));

/** Takes a hold, and resolves to the function that ends it. */
const startHold = (sets, member) =>
  new Promise((resolve) => {
    const block = () => new Promise((end) => resolve(() => (end(), hold)));
    const hold = sets.hold(JOBS, member, { ttl: { seconds: 15 } }, block);
  });

/** The replica takes over without the primary's last writes, and then gets newer ones. */
async function playFailover(t, clients, primary, replica, promote) {
  await primary.run("EXPSET.ADD", ROOM, "stays", 3600);
  const watches = await each(clients, (sets) => follow(t, sets, ROOM));
  const allSee = (...changes) => each(watches, ({ take }) => gives(take(changes.length), changes));
  const kept = await each(clients, (sets) => startHold(sets, "kept"));
  await awaitReplica(primary);
  await replica.run("CONFIG", "SET", "masterauth", "wrong");
  await primary.run("CLIENT", "KILL", "TYPE", "replica");

  await primary.run("EXPSET.ADD", ROOM, "lost", 3600);
  const lost = await each(clients, (sets) => startHold(sets, "lost"));
  await allSee("joined lost");

  const deadlines = async (node) =>
    (await node.run("EXPSET.HOLDERS", JOBS, "kept", "WITHPTIME")).filter(Number.isInteger);
  const inherited = Math.max(...(await deadlines(primary)));
  await promote();
  await replica.run("EXPSET.ADD", ROOM, "new", 3600);
  await allSee("left lost", "joined new");
  await replica.run("EXPSET.REM", ROOM, "stays");
  await allSee("left stays removed");
  await until(async () => Math.min(...(await deadlines(replica))) > inherited);
  await each(lost, (end) => assert.rejects(end, HoldLostError));
  await each(kept, (end) => end());
  await gives(replica.run("EXPSET.CARD", JOBS), 0);
}

describe("failover", { concurrency: true }, () => {
  test("in a cluster", async (t) => {
    const [primary, other, replica] = await startCluster(t);
    await playFailover(t, await connectBoth(t, other, "cluster"), primary, replica, async () => {
      await primary.kill();
      await replica.run("CLUSTER", "FAILOVER", "TAKEOVER");
    });
  });

  test("under Sentinel", async (t) => {
    const primary = await startServer(t);
    const replica = await startServer(t, `replicaof 127.0.0.1 ${primary.port}`);
    await awaitReplica(primary);
    const monitor = `sentinel monitor main 127.0.0.1 ${primary.port} 1`;
    const sentinel = await startServer(t, monitor, { sentinel: true });
    await awaitText(sentinel, ",ok,", "SENTINEL", "REPLICAS", "main");
    await playFailover(
      t,
      await connectBoth(t, sentinel, "sentinel"),
      primary,
      replica,
      async () => {
        await sentinel.run("SENTINEL", "FAILOVER", "main");
        await primary.kill();
        await awaitText(replica, "master", "ROLE");
      },
    );
  });

  test("a watch follows its slot", async (t) => {
    const [source, target] = await startCluster(t);
    const clients = await connectBoth(t, source, "cluster");
    await clients[0].add(ROOM, "a", HOUR);
    const redirected = new Set();
    const watches = await each(clients, (sets) =>
      follow(t, sets, ROOM, { onRetry: () => redirected.add(sets) }),
    );
    const changes = each(watches, ({ take }) => take(1));

    const slot = await source.run("CLUSTER", "KEYSLOT", ROOM);
    const [sourceId, targetId] = await each([source, target], (node) =>
      node.run("CLUSTER", "MYID"),
    );
    await target.run("CLUSTER", "SETSLOT", slot, "IMPORTING", sourceId);
    await source.run("CLUSTER", "SETSLOT", slot, "MIGRATING", targetId);
    const keys = await source.run("CLUSTER", "GETKEYSINSLOT", slot, 100);
    await source.run("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS", ...keys);
    await until(() => redirected.size === clients.length);
    await target.run("CLUSTER", "SETSLOT", slot, "NODE", targetId);
    await source.run("CLUSTER", "SETSLOT", slot, "NODE", targetId);
    await target.run("EXPSET.ADD", ROOM, "b", 3600);
    await gives(changes, [["joined b"], ["joined b"]]);
  });
});
