// A WebSocket gateway for presence. Run as many as you like on one Redis.
// A room is an expiring set, a person is a member, a status is its value, and a tab is a holder.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createExpset } from "expset/redis";
import { createClient } from "redis";
import { WebSocketServer } from "ws";

/** @import { WebSocket as Socket } from "ws" */

const { REDIS_URL = "redis://127.0.0.1:6390", PORT = "8080" } = process.env;
const ttl = { seconds: Number(process.env.TTL_SECONDS ?? 10) };
/** How long a person stays after their tab has gone, so that a reload is no leave and join. */
const linger = { seconds: Number(process.env.LINGER_SECONDS ?? 3) };
const MAX_NAME = 40;
const MAX_STATUS = 80;
/** Close codes: the gateway's "do not try again", and the page's "I am not coming back". */
const [REFUSED, LEFT] = [1008, 4000];

const client = createClient({ url: REDIS_URL }).on("error", (error) => console.error(`${error}`));
const sets = createExpset(await client.connect());

// A status can arrive late, even after the person has left, so a second set remembers each
// person's newest. Its deadline there is a day after it was set, so GT refuses an older one.
const DAY_MS = 86_400_000;
const PUBLISH_NEWEST = `
  local room, statuses, name, status, deadline = KEYS[1], KEYS[2], unpack(ARGV)
  redis.call('EXPSET.PADDAT', statuses, name, deadline, 'GT', 'VALUE', status)
  local newest = redis.call('EXPSET.GET', statuses, name)
  return not newest or redis.call('EXPSET.UPDATE', room, name, newest)`;

/**
 * @param {string} key
 * @param {string} name
 * @param {string} message A status is two lines: its text, and when it was set, in Unix ms.
 */
async function publishStatus(key, name, message) {
  const [text, at] = message.split("\n");
  if (!/^\d+$/.test(at)) throw new Error("A status came without its time");
  const isHere = await client.eval(PUBLISH_NEWEST, {
    keys: [key, `statuses:${key}`],
    arguments: [name, `${text.slice(0, MAX_STATUS)}\n${at}`, String(Number(at) + DAY_MS)],
  });
  if (!isHere) throw new Error("A status came from someone who is not in the room");
}

/**
 * Keeps a person in a room while this tab is open.
 * @param {Socket} socket
 * @param {string} key
 * @param {string} name
 */
async function attend(socket, key, name) {
  const gone = new AbortController();
  socket.on("close", (code) => gone.abort(code));
  socket.on("message", (data) => {
    // If it fails, the page reconnects and sends it again.
    publishStatus(key, name, String(data)).catch((error) => drop(socket, error));
  });
  // If this process dies, nothing renews the hold, and it expires.
  const holder = await sets.hold(key, name, { ttl, linger, rejoin: true }, async (hold) => {
    await showRoom(socket, key, name, gone.signal).catch((error) => drop(socket, error));
    return hold.holder;
  });
  if (gone.signal.reason === LEFT) await sets.release(key, name, holder);
}

/**
 * Sends a tab who is here, then each change. All the watches share one connection.
 * @param {Socket} socket
 * @param {string} key
 * @param {string} name
 * @param {AbortSignal} signal
 */
async function showRoom(socket, key, name, signal) {
  const send = (/** @type {object} */ message) =>
    socket.send(JSON.stringify({ ...message, now: Date.now() }));
  const room = await sets.watch(key, { signal });
  send({ event: "snapshot", you: name, members: room.members });
  // When these stop, the page knows that its list may be out of date.
  const beats = setInterval(() => room.trouble || send({ event: "beat" }), 1000);
  try {
    for await (const change of room) send(change);
  } finally {
    clearInterval(beats);
  }
}

/**
 * @param {Socket} socket
 * @param {unknown} error
 */
function drop(socket, error) {
  if (socket.readyState === socket.OPEN) console.error(`${error}`);
  socket.terminate();
}

/**
 * A browser that loses its network closes nothing.
 * @param {Socket} socket
 */
function dropIfSilent(socket) {
  let answered = true;
  const timer = setInterval(() => {
    if (!answered) return socket.terminate();
    answered = false;
    socket.ping();
  }, ttl.seconds * 1000);
  socket.on("pong", () => (answered = true)).on("close", () => clearInterval(timer));
}

const tidy = (/** @type {string} */ text) => text.normalize().replace(/\s+/g, " ").trim();

/** Rooms that differ only in letter case or Unicode form are one. Upper case turns ß into SS. */
const keyOf = (/** @type {string} */ room) => {
  const plain = room.normalize("NFKD").replace(/\p{Default_Ignorable_Code_Point}/gu, "");
  return `room:${plain.toLowerCase().toUpperCase().toLowerCase().normalize()}`;
};

const VISIBLE = /[^\p{Z}\p{Cc}\p{Cf}\p{M}\p{Default_Ignorable_Code_Point}\u2800]/u;

/** @param {{ name: string, room: string }} fields */
function faultIn(fields) {
  for (const [field, text] of Object.entries(fields)) {
    if (!VISIBLE.test(text)) return `The ${field} needs a character that can be seen.`;
    if (text.length > MAX_NAME) return `The ${field} can have at most ${MAX_NAME} characters.`;
  }
  if (/\p{Cc}/u.test(fields.name)) return "The name cannot have control characters.";
  if (fields.name.startsWith("__expset")) return "That name is reserved.";
}

const FILES = new Map([
  ["/", { file: "index.html", type: "text/html" }],
  ["/page.js", { file: "page.js", type: "text/javascript" }],
  ["/people.js", { file: "people.js", type: "text/javascript" }],
  ["/style.css", { file: "style.css", type: "text/css" }],
]);

const server = createServer(({ url = "" }, response) => {
  const found = FILES.get(url.split("?")[0]);
  if (!found) return response.writeHead(404).end();
  response.writeHead(200, { "Content-Type": `${found.type}; charset=utf-8` });
  response.end(readFileSync(new URL(`public/${found.file}`, import.meta.url)));
});

try {
  await once(server.listen(Number(PORT), "127.0.0.1"), "listening");
} catch (error) {
  const { code, message } = /** @type {NodeJS.ErrnoException} */ (error);
  const why = code === "EADDRINUSE" ? "it is in use" : message;
  console.error(`Cannot listen on port ${PORT}: ${why}. Set PORT to another, or to 0 for any.`);
  process.exit(1);
}

new WebSocketServer({ server, maxPayload: 1024 }).on("connection", (socket, { url, headers }) => {
  socket.on("error", () => socket.terminate());
  // Other sites' pages may open a WebSocket to any address.
  if (headers.origin !== `http://${headers.host}`) return socket.close(REFUSED, "Wrong origin");
  // A real service takes the name from the user's login.
  const query = new URLSearchParams(url?.split("?")[1]);
  const [room, name] = ["room", "name"].map((field) => tidy(query.get(field) ?? ""));
  const fault = faultIn({ name, room });
  if (fault) return socket.close(REFUSED, fault);
  dropIfSilent(socket);
  attend(socket, keyOf(room), name).catch((error) => drop(socket, error));
});

const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
console.log(`Open http://127.0.0.1:${port}/ in a few tabs. Ctrl-C stops it.`);
