// Shows the room that the address names.
// The name and the status are kept in this tab's storage, so the address is safe to pass on.
import { keepOnly, removePerson, rows, showPerson } from "./people.js";

const [REFUSED, LEFT] = [1008, 4000];
/** The gateway sends something every second. */
const SILENCE_MS = 4000;

/** @type {(selector: string) => any} */
const find = (selector) => document.querySelector(selector);
const [joinFields, statusBox] = [find("#join").elements, find("#status input")];

/** @type {WebSocket | undefined} */
let socket;
let [room, me, statusKey, timer, isOnline] = ["", "", "", 0, false];
/** My newest status that this tab knows of. */
let myStatus = { text: "", at: 0 };
/** Statuses are timed by the gateway's clock, since my devices' clocks may differ. */
let clockOffset = 0;

/**
 * A browser may deny storage. Then the page only forgets more on a reload.
 * @param {(storage: Storage) => any} use
 */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

/** @param {string | null} value Two lines: the text, and when it was set. */
function parseStatus(value) {
  const [text, at] = (value ?? "").split("\n");
  return { text, at: Number(at) || 0 };
}

const myValue = () => `${myStatus.text}\n${myStatus.at}`;

/** @param {typeof myStatus} status */
function keepStatus(status) {
  const isTyping = statusBox.value !== myStatus.text;
  if (!isTyping) statusBox.value = status.text;
  myStatus = status;
  withStorage((storage) => storage.setItem(statusKey, myValue()));
}

/** @param {string} text */
function setStatus(text) {
  keepStatus({ text, at: Math.max(Date.now() + clockOffset, myStatus.at + 1) });
  statusBox.value = text;
  if (isOnline) socket?.send(myValue());
}

/** @param {{ member: string, value: string | null }} person */
function update({ member, value }) {
  const status = parseStatus(value);
  showPerson(member, status.text, member === me);
  if (member !== me) return;
  // Either the server has lost mine or never got it, or another tab may have set a newer one.
  if (status.at < myStatus.at) socket?.send(myValue());
  else keepStatus(status);
}

/** @param {string} [problem] Why the list is not current. */
function summarize(problem) {
  find("#summary").textContent = problem ?? `${rows.size} here`;
  document.body.className = problem ? "offline" : "online";
}

/** @param {MessageEvent} received */
function receive({ data }) {
  clearTimeout(timer);
  timer = window.setTimeout(reconnect, SILENCE_MS);
  const { event, now, you, members, member, value } = JSON.parse(data);
  clockOffset = now - Date.now();
  if (event === "beat") return;
  if (event === "snapshot") {
    [me, isOnline] = [you, true];
    keepOnly(new Set(members.map((/** @type {any} */ person) => person.member)));
    members.forEach(update);
  } else if (event === "left") {
    removePerson(member);
  } else {
    update({ member, value });
  }
  summarize();
}

function connect() {
  socket = new WebSocket(`ws://${location.host}/?${new URLSearchParams({ room, name: me })}`);
  socket.onmessage = receive;
  socket.onclose = ({ code, reason }) => (code === REFUSED ? leave(reason) : reconnect());
  timer = window.setTimeout(reconnect, SILENCE_MS);
}

/** @param {number} [code] */
function disconnect(code) {
  isOnline = false;
  clearTimeout(timer);
  if (socket) socket.onmessage = socket.onclose = null;
  socket?.close(code);
}

function reconnect() {
  disconnect();
  summarize("Reconnecting…");
  timer = window.setTimeout(connect, 1000);
}

/** Shows the room if there is a name, and otherwise the form. */
function show() {
  document.title = find("#title").textContent = me ? `# ${room}` : "Who is here";
  find("#join").hidden = Boolean(me);
  find("#room").hidden = find("nav").hidden = find("#summary").hidden = !me;
}

function join() {
  [room, me] = [joinFields.room.value.trim(), joinFields.name.value.trim() || " "];
  withStorage((storage) => storage.setItem("name", me));
  // A status belongs to one name in one room.
  statusKey = JSON.stringify([room, me]);
  myStatus = parseStatus(withStorage((storage) => storage.getItem(statusKey)));
  statusBox.value = myStatus.text;
  history.replaceState(null, "", `?${new URLSearchParams({ room })}`);
  show();
  summarize("Connecting…");
  connect();
}

function leave(reason = "") {
  disconnect(LEFT);
  keepOnly(new Set());
  withStorage((storage) => storage.clear());
  me = "";
  find("#reason").textContent = reason;
  show();
  joinFields.name.focus();
}

find("#join").onsubmit = (/** @type {Event} */ event) => {
  event.preventDefault();
  join();
};
find("#status").onsubmit = (/** @type {Event} */ event) => {
  event.preventDefault();
  setStatus(statusBox.value.trim());
};
find("#clear").onclick = () => setStatus("");
find("#leave").onclick = () => leave();
find("#invite").onclick = async () => {
  try {
    await navigator.clipboard.writeText(location.href);
    find("#invite").textContent = "Link copied";
    setTimeout(() => (find("#invite").textContent = "Invite"), 2000);
  } catch {
    prompt("Send this link:", location.href);
  }
};

// The browser may keep a page that was left by Back, with its socket open, and show it again.
addEventListener("pagehide", ({ persisted }) => persisted && disconnect(LEFT));
addEventListener("pageshow", ({ persisted }) => persisted && me && connect());

const query = new URLSearchParams(location.search);
joinFields.room.value = query.get("room") ?? "lobby";
joinFields.name.value = query.get("name") ?? withStorage((storage) => storage.getItem("name"));
if (joinFields.name.value) join();
else leave();
