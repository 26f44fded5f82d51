// Which database a node-redis client is in. It has no getter for that, and no event for `select`.
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { RedisClientType } from "redis";

const COMMAND_STARTS = "tracing:node-redis:command:start";
const databases = new WeakMap<object, number | undefined>();

/** Undefined on those releases of version 5 that tell their tracers nothing, until a `select`. */
export function selectedDatabase(client: RedisClientType): number | undefined {
  if (!databases.has(client)) {
    databases.set(client, tracedDatabase(client));
    for (const name of ["select", "SELECT"] as const) {
      const select = client[name].bind(client);
      client[name] = (database) =>
        select(database).then(() => void databases.set(client, database));
    }
  }
  return databases.get(client);
}

/** A command that is aborted from the start is traced at once, and sends nothing. */
function tracedDatabase(client: RedisClientType): number | undefined {
  let database: number | undefined;
  const note = (context: unknown) => (database = (context as { database: number }).database);
  subscribe(COMMAND_STARTS, note);
  client.sendCommand(["PING"], { abortSignal: AbortSignal.abort() }).catch(() => {});
  unsubscribe(COMMAND_STARTS, note);
  return database;
}
