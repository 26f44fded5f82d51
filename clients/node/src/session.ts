// What all the helpers on one client share. It opens nothing until a helper needs it.
import { setImmediate } from "node:timers/promises";
import type { Data } from "./arguments.js";
import type { Driver } from "./driver.js";
import { closedError, warn } from "./errors.js";
import { Renewer } from "./parts/renewer.js";
import type { Retry } from "./parts/retry.js";
import { Router } from "./parts/router.js";
import { within, type Duration } from "./time.js";

/** What the observer is told. A field that does not apply is absent. */
export interface ObservedEvent {
  kind: "granted" | "refused" | "unavailable" | "lost" | "reconnected" | "snapshot";
  helper?: "hold" | "lock" | "semaphore" | "reserve" | "watch";
  key?: Data;
  member?: Data;
  /** From the call to its answer. */
  waited?: { ms: number };
  node?: string;
  error?: unknown;
}

export type Observer = (event: ObservedEvent) => void;

export interface ExpsetOptions {
  /** How long a helper tries to reach the server. By default 5 s for `reserve`, else 10 s. */
  timeout?: Duration;
  observer?: Observer;
}

export interface CallOptions extends Pick<ExpsetOptions, "timeout"> {
  /** Cancels the call. */
  signal?: AbortSignal;
}

/** What a helper gets from its Expset. */
export type Context = ExpsetOptions & { session: Session };

export function tell(observer: Observer | undefined, event: ObservedEvent): void {
  try {
    observer?.(event);
  } catch (error) {
    warn("the observer threw", error);
  }
}

export class Session {
  readonly router: Router;
  readonly renewer = new Renewer();
  readonly observers = new Set<Observer>();
  readonly retries = new Set<Retry>();
  readonly holds = new Set<{ abandon(): void }>();
  isClosing = false;

  constructor(
    readonly driver: Driver,
    readonly database: number | undefined,
  ) {
    this.router = new Router(driver, database, (node) => {
      for (const observer of this.observers) tell(observer, { kind: "reconnected", node });
    });
  }

  async close(timeoutMs: number): Promise<void> {
    this.isClosing = true;
    for (const retry of this.retries) if (!retry.options.isCleanup) retry.stop(closedError());
    for (const hold of this.holds) hold.abandon();
    // By then the calls that were stopped have started their releases and refunds.
    await setImmediate();
    const cleanups = Promise.allSettled([...this.retries].map(({ result }) => result));
    await within(cleanups, timeoutMs);
    this.router.close();
    const own = sessionsOf(this.driver);
    if (own.get(this.database) === this) own.delete(this.database);
  }
}

const sessions = new WeakMap<object, Map<number | undefined, Session>>();

/** A client has one for each database in which it has started a helper. */
export function sessionsOf({ client }: Driver): Map<number | undefined, Session> {
  return sessions.get(client) ?? sessions.set(client, new Map()).get(client)!;
}

export function contextOf(driver: Driver, { timeout, observer }: ExpsetOptions): Context {
  const [own, database] = [sessionsOf(driver), driver.database?.()];
  const session = own.get(database) ?? new Session(driver, database);
  own.set(database, session);
  if (observer) session.observers.add(observer);
  return { session, timeout, observer };
}
