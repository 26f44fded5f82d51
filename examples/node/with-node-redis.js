// The rate limit with node-redis.
import { createExpset } from "expset/redis";
import { createClient } from "redis";
import { demo } from "./demo.js";

const client = createClient({ url: process.env.REDIS_URL ?? "redis://127.0.0.1:6390" });
// With no "error" listener a lost connection ends the process. A service adds one, to reconnect.
await client.connect();

try {
  await demo(createExpset(client));
} finally {
  client.destroy();
}
