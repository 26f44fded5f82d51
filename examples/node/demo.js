// Serves the handler on a free port, and calls it until it refuses and then relents.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { rateLimited } from "./rate-limit.js";

/** @param {import("expset").Expset} sets */
export async function demo(sets) {
  const policy = { name: `example:limit:${randomUUID()}`, limit: 3, seconds: 2 };
  const server = createServer(rateLimited(sets, policy)).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());

  async function get() {
    const response = await fetch(`http://127.0.0.1:${port}/`);
    await response.text();
    return response;
  }

  try {
    const start = Date.now();
    for (const remaining of ["2", "1", "0"]) {
      const { status, headers } = await get();
      console.log(`${status}, ${headers.get("X-RateLimit-Remaining")} remaining`);
      assert.deepEqual([status, headers.get("X-RateLimit-Remaining")], [200, remaining]);
    }

    const refused = await get();
    const retryAfter = Number(refused.headers.get("Retry-After"));
    console.log(`${refused.status}, Retry-After: ${retryAfter}`);
    assert.equal(refused.status, 429);
    assert.ok(retryAfter >= 1 && retryAfter <= policy.seconds);

    // Refused calls are not counted, so polling does not lengthen the wait.
    const deadline = Date.now() + retryAfter * 1000;
    for (;;) {
      const overdue = Date.now() > deadline;
      const { status } = await get();
      if (status === 200) break;
      assert.equal(status, 429);
      assert.ok(!overdue, "still refused after Retry-After");
      await sleep(50);
    }
    const elapsed = Date.now() - start;
    console.log(`200 again, ${elapsed} ms after the first request`);
    assert.ok(elapsed >= policy.seconds * 1000, "allowed too early");
  } finally {
    server.close();
  }
}
