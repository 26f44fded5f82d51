import { toBuffer, type Wire } from "../arguments.js";
import type { Driver, Home } from "../driver.js";
import { within } from "../time.js";

const DISCOVERY_MS = 10_000;
const SLOTS = 16384;

/** The cluster's own function: CRC-16 of the hash tag, or else of the whole key. */
function slotOf(key: Buffer): number {
  const open = key.indexOf("{");
  const close = open < 0 ? -1 : key.indexOf("}", open);
  let crc = 0;
  for (const byte of close > open + 1 ? key.subarray(open + 1, close) : key) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = ((crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
  }
  return crc % SLOTS;
}

/** A helper finds this once, so a later SELECT on the client does not move it. */
export async function homeOf(driver: Driver, key: Wire, signal?: AbortSignal): Promise<Home> {
  signal?.throwIfAborted();
  if (driver.isClosed()) throw new Error("the client is closed");
  const home = { slot: driver.isCluster ? slotOf(toBuffer(key)) : 0, database: driver.database() };
  const discovery = driver.discovery();
  if (discovery) await within(discovery, DISCOVERY_MS, signal);
  return home;
}
