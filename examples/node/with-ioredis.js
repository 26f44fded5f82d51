// The rate limit with ioredis.
import { createExpset } from "expset/ioredis";
import { Redis } from "ioredis";
import { demo } from "./demo.js";

const client = new Redis(process.env.REDIS_URL ?? "redis://127.0.0.1:6390", {
  keyPrefix: "app:",
  retryStrategy: null, // A service would keep reconnecting.
});

try {
  await demo(createExpset(client));
} finally {
  client.disconnect();
}
