// Real servers on loopback. `make clients` names the server and the module.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";

const RULES = "*fed:{* FEED feed:{}; app:room:* FEED app:feed:{app:room:*} LINK geo:{app:room:*}";

export async function until(condition) {
  const deadline = Date.now() + 20_000;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `timed out: ${condition}`);
    await sleep(10);
  }
}

/** `scope.after` stops it. */
export async function startServer(scope, config = "", { module = true, sentinel = false } = {}) {
  const cwd = mkdtempSync(join(tmpdir(), "expset-"));
  const log = () => readFileSync(join(cwd, "log"), "utf8");
  writeFileSync(join(cwd, "log"), "");
  if (!sentinel) config += '\nsave ""\nrepl-diskless-sync-delay 0';
  if (module && !sentinel) {
    config += `\nloadmodule "${process.env.EXPSET_MODULE}"\nexpset.rules "${RULES}"`;
  }
  for (let attempt = 0; attempt < 5; attempt++) {
    // Below the ports of the module's own tests. If one is taken, the server exits.
    const [port, busPort] = [randomInt(10_000, 20_000), randomInt(10_000, 20_000)];
    const basics = `bind 127.0.0.1\nport ${port}\ncluster-port ${busPort}\nlogfile log`;
    writeFileSync(join(cwd, "conf"), `${basics}\n${config}\n`);
    const flags = sentinel ? ["--sentinel"] : [];
    const child = spawn(process.env.REDIS_SERVER, ["./conf", ...flags], { cwd, stdio: "ignore" });
    const exited = once(child, "exit");
    await until(() => /Ready to accept|Sentinel ID/.test(log()) || child.exitCode !== null);
    if (child.exitCode !== null) continue;

    const admin = new Redis(port, "127.0.0.1", { protocol: 2, enableReadyCheck: false });
    admin.on("error", () => {});
    async function kill() {
      admin.disconnect();
      child.kill("SIGKILL");
      await exited;
    }
    scope.after(async () => {
      await kill();
      if (log().includes("BUG REPORT")) {
        // A hook that throws would keep the later ones from stopping their servers.
        console.error(log());
        process.exitCode = 1;
      }
      rmSync(cwd, { recursive: true });
    });
    return { port, busPort, child, kill, run: (...command) => admin.call(...command) };
  }
  throw new Error(log());
}

export const awaitText = (server, text, ...command) =>
  until(async () => String(await server.run(...command)).includes(text));

export async function awaitReplica(primary) {
  await awaitText(primary, "state=online", "INFO", "replication");
  await primary.run("INCR", "{b}:replicated");
  await until(() => primary.run("WAIT", 1, 100));
}

/** Two primaries, and a replica of the first, which has the slot of the tag {b}. */
export async function startCluster(scope) {
  const nodes = await Promise.all(
    [1, 2, 3].map(() => startServer(scope, "cluster-enabled yes\nhz 100")),
  );
  const [first, second, replica] = nodes;
  const meet = (node, other) => node.run("CLUSTER", "MEET", "127.0.0.1", other.port, other.busPort);
  // With equal epochs, the replica's claim after a takeover can lose to its dead primary's.
  await Promise.all(nodes.map((node, index) => node.run("CLUSTER", "SET-CONFIG-EPOCH", index + 1)));
  await first.run("CLUSTER", "ADDSLOTSRANGE", 0, 8191);
  await second.run("CLUSTER", "ADDSLOTSRANGE", 8192, 16383);
  await Promise.all([meet(first, second), meet(replica, first), meet(replica, second)]);
  const firstId = await first.run("CLUSTER", "MYID");
  await awaitText(replica, firstId, "CLUSTER", "NODES");
  await replica.run("CLUSTER", "REPLICATE", firstId);
  for (const node of nodes) {
    await awaitText(node, "cluster_state:ok", "CLUSTER", "INFO");
    // Gossip says that a node is a replica before the node itself says of whom.
    await awaitText(node, `slave ${firstId}`, "CLUSTER", "NODES");
  }
  await awaitReplica(first);
  return nodes;
}

/** A Sentinel that knows one primary, as "main". */
export async function startSentinel(scope) {
  const { port } = await startServer(scope);
  return startServer(scope, `sentinel monitor main 127.0.0.1 ${port} 1`, { sentinel: true });
}
