// What all the helpers on one client share. It opens nothing until a helper needs it.
import type { Driver } from "./driver.js";
import { Heartbeat } from "./holds/heartbeat.js";
import { Links } from "./session/links.js";
import { Readers } from "./watches/readers.js";

const IDLE_LIMIT_MS = 30_000;

export interface Session {
  heartbeat: Heartbeat;
  /** For holds and leases. Nothing large or slow goes there, so renewals are never held up. */
  holdLinks: Links;
  budgetLinks: Links;
  readers: Readers;
}

const sessions = new WeakMap<object, Session>();

export function sessionOf(driver: Driver): Session {
  let session = sessions.get(driver.client);
  if (!session) {
    session = {
      heartbeat: new Heartbeat(),
      holdLinks: new Links(driver, IDLE_LIMIT_MS),
      budgetLinks: new Links(driver, IDLE_LIMIT_MS),
      readers: new Readers(driver),
    };
    sessions.set(driver.client, session);
  }
  return session;
}
