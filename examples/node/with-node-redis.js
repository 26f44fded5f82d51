// The rate limit with node-redis.
import { createClient } from "redis";
import { demo } from "./demo.js";

const client = createClient({ url: process.env.REDIS_URL ?? "redis://127.0.0.1:6390" });
// With no "error" listener a lost connection ends the process. A service adds one, to reconnect.
await client.connect();

try {
  // node-redis takes only strings and Buffers as arguments.
  await demo((key, limit, seconds) =>
    client.sendCommand(["EXPSET.ALLOW", key, String(limit), String(seconds)]),
  );
} finally {
  client.destroy();
}
