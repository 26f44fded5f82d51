// A WebSocket gateway for presence. Run as many as you like on one Redis, whose redis.conf has:
//
//     expset.rules "room:* FEED rooms"
//
// A room is an expiring set, a person is a member, a status is its value, and a tab is a holder.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createExpset } from "expset/redis";
import { createClient } from "redis";
import { WebSocketServer } from "ws";

/** @import { Watch } from "expset" */
/** @import { WebSocket as Socket } from "ws" */
/** @typedef {{ watch: Promise<Watch<string>>, tabs: number, listeners: Set<Socket> }} Room */

const { REDIS_URL = "redis://127.0.0.1:6390", PORT = "8080", TTL_SECONDS = "10" } = process.env;
const ttl = { seconds: Number(TTL_SECONDS) };
const MAX_NAME = 40;
const MAX_STATUS = 80;
/** The close code that tells the page not to try again. */
const REFUSED = 1008;

const client = createClient({ url: REDIS_URL }).on("error", (error) => console.error(`${error}`));
const sets = createExpset(await client.connect());

/** @type {Map<string, Room>} The rooms with a tab on this gateway. Each has one watch. */
const rooms = new Map();

/**
 * Passes a room's changes on to its tabs.
 * @param {Room} room
 */
async function relay(room) {
  for await (const change of await room.watch) {
    for (const socket of room.listeners) socket.send(JSON.stringify(change));
  }
}

/** @param {string} key */
function openRoom(key) {
  /** @type {Room} */
  const room = { watch: sets.watch(key), tabs: 0, listeners: new Set() };
  rooms.set(key, room);
  // The last tab to go takes the room with it, and the pages reconnect.
  relay(room).catch((error) => {
    console.error(`${error}`);
    for (const socket of room.listeners) socket.terminate();
  });
  return room;
}

/**
 * Sends a tab who is here, then each change.
 * @param {Socket} socket
 * @param {string} key
 * @param {Promise<unknown>} gone
 */
async function showRoom(socket, key, gone) {
  const room = rooms.get(key) ?? openRoom(key);
  room.tabs++;
  try {
    socket.send(JSON.stringify({ event: "snapshot", members: (await room.watch).members }));
    room.listeners.add(socket);
    await gone;
  } finally {
    room.listeners.delete(socket);
    if (--room.tabs === 0) {
      rooms.delete(key);
      (await room.watch).close();
    }
  }
}

/**
 * Keeps a person in a room while this tab is open.
 * @param {Socket} socket
 * @param {string} key
 * @param {string} name
 */
async function attend(socket, key, name) {
  const gone = new Promise((resolve) => socket.once("close", resolve));
  // If this process dies, nothing renews the hold, and it expires.
  await sets.hold(key, name, { ttl }, async ({ signal }) => {
    signal.addEventListener("abort", () => socket.terminate());
    socket.on("message", (data) => {
      sets.update(key, name, String(data).slice(0, MAX_STATUS)).catch(() => socket.terminate());
    });
    await showRoom(socket, key, gone);
  });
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

const FILES = new Map([
  ["/", { file: "index.html", type: "text/html" }],
  ["/page.js", { file: "page.js", type: "text/javascript" }],
  ["/style.css", { file: "style.css", type: "text/css" }],
]);

const server = createServer(({ url = "" }, response) => {
  const found = FILES.get(url.split("?")[0]);
  if (!found) return response.writeHead(404).end();
  response.writeHead(200, { "Content-Type": `${found.type}; charset=utf-8` });
  response.end(readFileSync(new URL(`public/${found.file}`, import.meta.url)));
});

new WebSocketServer({ server, maxPayload: 1024 }).on("connection", (socket, { url, headers }) => {
  socket.on("error", () => socket.terminate());
  // Other sites' pages may open a WebSocket to any address.
  if (headers.origin !== `http://${headers.host}`) return socket.close(REFUSED, "Wrong origin");
  // A real service takes the name from the user's login.
  const query = new URLSearchParams(url?.split("?")[1]);
  const [room, name] = ["room", "name"].map((field) => query.get(field)?.trim() ?? "");
  if (![room, name].every((text) => text && text.length <= MAX_NAME)) {
    return socket.close(REFUSED, `A name and a room each take 1 to ${MAX_NAME} characters`);
  }
  if (name.startsWith("__expset")) return socket.close(REFUSED, "That name is reserved");
  dropIfSilent(socket);
  attend(socket, `room:${room}`, name).catch((error) => {
    console.error(`${error}`);
    socket.terminate();
  });
});

await once(server.listen(Number(PORT), "127.0.0.1"), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
console.log(`Open http://127.0.0.1:${port}/ in a few tabs. Ctrl-C stops it.`);
