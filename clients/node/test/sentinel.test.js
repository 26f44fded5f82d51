// In a process of its own, because a test that floods the event loop would cost the hold its ttl.
import { describe, test } from "node:test";
import { LIBRARIES, connect } from "./clients.js";
import { awaitText, startServer, until } from "./servers.js";

describe("Sentinel", { concurrency: true }, () => {
  for (const library of LIBRARIES) {
    test(`a hold follows Sentinel while the old primary still answers: ${library}`, async (t) => {
      const old = await startServer(t);
      const next = await startServer(t);
      const sentinel = await startServer(t, `sentinel monitor main 127.0.0.1 ${old.port} 1`, {
        sentinel: true,
      });
      await next.run("REPLICAOF", "127.0.0.1", old.port);
      await awaitText(old, "state=online", "INFO", "replication");
      await sentinel.run("SENTINEL", "RESET", "main");
      await awaitText(sentinel, ",ok,", "SENTINEL", "REPLICAS", "main");
      const sets = await connect(t, library, sentinel, { kind: "sentinel" });
      await sets.hold("k", "a", { ttl: { seconds: 15 } }, async () => {
        await until(() => next.run("EXPSET.ISMEMBER", "k", "a"));
        await sentinel.run("SENTINEL", "FAILOVER", "main");
        await awaitText(next, "master", "ROLE");
        const inherited = await next.run("EXPSET.PEXPIRETIME", "k", "a");
        await until(async () => (await next.run("EXPSET.PEXPIRETIME", "k", "a")) > inherited);
      });
    });
  }
});
