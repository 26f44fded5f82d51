// ioredis finds a command's keys in a built-in table. For any other command, `call` leaves out
// `keyPrefix` and picks a cluster node at random. This file supplies what the table lacks.
import { Command } from "ioredis";

// These start with `numkeys key [key ...]`. Every other command starts with its only key.
const NUMKEYS_COMMANDS = new Set(["INTER", "UNION", "DIFF", "INTERCARD"]);

/**
 * Sends EXPSET.<name>, as in `expset(client, "ADD", "online", "alice", 30)`.
 * @param {import("ioredis").Redis | import("ioredis").Cluster} client
 * @param {string} name
 * @param {...(string | number | Buffer)} args
 * @returns {Promise<any>}
 */
export function expset(client, name, ...args) {
  const [start, end] = NUMKEYS_COMMANDS.has(name.toUpperCase()) ? [1, 1 + Number(args[0])] : [0, 1];
  const prefix = Buffer.from(client.options.keyPrefix ?? "");
  const keys = args
    .slice(start, end)
    .map((key) => Buffer.concat([prefix, Buffer.isBuffer(key) ? key : Buffer.from(String(key))]));

  const prefixed = args.toSpliced(start, keys.length, ...keys);
  const command = new Command(`EXPSET.${name}`, prefixed, { replyEncoding: "utf8" });
  // A cluster client takes the slot from here.
  command.getKeys = () => keys;
  client.sendCommand(command);
  return command.promise;
}
