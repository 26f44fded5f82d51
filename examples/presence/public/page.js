// Shows the room that the address names. What people type goes only into textContent.
// The name and the status are kept in this tab's storage, so the address is safe to pass on.
const [REFUSED, LEFT] = [1008, 4000];
/** The gateway sends something every second. */
const SILENCE_MS = 4000;

/** @type {(selector: string, parent?: ParentNode) => any} */
const find = (selector, parent = document) => parent.querySelector(selector);
const [joinFields, statusBox] = [find("#join").elements, find("#status input")];

/** @type {Map<string, string | null>} Each person's status. */
const people = new Map();
/** @type {WebSocket | undefined} */
let socket;
let [room, me, myStatus, timer] = ["", "", "", 0];
/** Whether `myStatus` has yet to come back from the server. */
let unconfirmed = false;

/** @param {string} name */
function row(name) {
  const item = find("#person").content.firstElementChild.cloneNode(true);
  const hue = [...name].reduce((sum, letter) => (sum + letter.charCodeAt(0) * 137) % 360, 0);
  item.style.setProperty("--hue", hue);
  item.classList.toggle("me", name === me);
  find(".avatar", item).textContent = new Intl.Segmenter().segment(name).containing(0)?.segment;
  find(".name bdi", item).textContent = name;
  find(".status", item).textContent = people.get(name);
  return item;
}

/** @param {string} [problem] Why the list is not current. */
function render(problem) {
  const names = [...people.keys()].sort((a, b) => a.localeCompare(b));
  find("#people").replaceChildren(...names.map(row));
  find("#summary").textContent = problem ?? `${people.size} here`;
  find("#set").disabled = Boolean(problem);
  find("#clear").disabled = Boolean(problem) || !people.get(me);
  document.body.className = problem ? "offline" : "online";
}

/** @param {string} status */
function setStatus(status) {
  [myStatus, unconfirmed] = [status, true];
  socket?.send(status);
}

/** Puts back a status that the server has lost or never got, and adopts one from another tab. */
function keepStatus(/** @type {boolean} */ reconnected) {
  const stored = people.get(me);
  if (stored === undefined) return;
  if ((stored ?? "") === myStatus) unconfirmed = false;
  else if (stored === null || (unconfirmed && reconnected)) setStatus(myStatus);
  else if (!unconfirmed) myStatus = stored;
  sessionStorage.setItem("status", myStatus);
}

/** @param {MessageEvent} received */
function receive({ data }) {
  clearTimeout(timer);
  timer = window.setTimeout(reconnect, SILENCE_MS);
  const { event, member, value, members } = JSON.parse(data);
  if (event === "beat") return;
  if (event === "snapshot") {
    people.clear();
    for (const person of members) people.set(person.member, person.value);
  } else if (event === "left") {
    people.delete(member);
  } else {
    people.set(member, value);
  }
  keepStatus(event === "snapshot");
  render();
}

function connect() {
  socket = new WebSocket(`ws://${location.host}/?${new URLSearchParams({ room, name: me })}`);
  socket.onmessage = receive;
  socket.onclose = ({ code, reason }) => (code === REFUSED ? leave(reason) : reconnect());
  timer = window.setTimeout(reconnect, SILENCE_MS);
}

/** @param {number} [code] */
function disconnect(code) {
  clearTimeout(timer);
  if (socket) socket.onmessage = socket.onclose = null;
  socket?.close(code);
}

function reconnect() {
  disconnect();
  render("Reconnecting…");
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
  sessionStorage.setItem("name", me);
  history.replaceState(null, "", `?${new URLSearchParams({ room })}`);
  find("#invite").textContent = "Invite";
  show();
  render("Connecting…");
  connect();
}

function leave(reason = "") {
  disconnect(LEFT);
  people.clear();
  sessionStorage.clear();
  me = myStatus = statusBox.value = "";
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
  const status = statusBox.value.trim();
  if (status && status !== myStatus) setStatus(status);
};
find("#clear").onclick = () => setStatus((statusBox.value = ""));
find("#leave").onclick = () => leave();
find("#invite").onclick = async () => {
  try {
    await navigator.clipboard.writeText(location.href);
    find("#invite").textContent = "Link copied";
  } catch {
    prompt("Send this link:", location.href);
  }
};

// The browser may keep a page that was left by Back, with its socket open, and show it again.
addEventListener("pagehide", ({ persisted }) => persisted && disconnect(LEFT));
addEventListener("pageshow", ({ persisted }) => persisted && me && join());

const query = new URLSearchParams(location.search);
joinFields.room.value = query.get("room") ?? "lobby";
joinFields.name.value = query.get("name") ?? sessionStorage.getItem("name") ?? "";
myStatus = statusBox.value = sessionStorage.getItem("status") ?? "";
if (joinFields.name.value) join();
else leave();
