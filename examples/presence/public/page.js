// Shows the room that the address names. What people type goes only into textContent.
const REFUSED = 1008;

/** @type {(selector: string, parent?: ParentNode) => any} */
const find = (selector, parent = document) => parent.querySelector(selector);

const query = new URLSearchParams(location.search);
const me = query.get("name")?.trim();
const room = query.get("room") ?? "lobby";

/** @type {Map<string, string | null>} Each person's status. */
const people = new Map();

/** @param {string} name */
function row(name) {
  const item = find("#person").content.firstElementChild.cloneNode(true);
  const hue = [...name].reduce((sum, letter) => (sum + letter.charCodeAt(0) * 137) % 360, 0);
  item.style.setProperty("--hue", hue);
  item.classList.toggle("me", name === me);
  find(".avatar", item).textContent = [...name][0];
  find(".name", item).textContent = name;
  find(".status", item).textContent = people.get(name);
  return item;
}

/** @param {string} [problem] Why the list is not current. */
function render(problem) {
  const names = [...people.keys()].sort((a, b) => a.localeCompare(b));
  find("#people").replaceChildren(...names.map(row));
  find("#summary").textContent = problem ?? `${people.size} here`;
  find("#status button").disabled = Boolean(problem);
  document.body.className = problem ? "offline" : "online";
}

/** @param {string} name */
function connect(name) {
  const socket = new WebSocket(`ws://${location.host}/?${new URLSearchParams({ room, name })}`);

  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.event === "snapshot") {
      people.clear();
      for (const { member, value } of message.members) people.set(member, value);
    } else if (message.event === "left") {
      people.delete(message.member);
    } else {
      people.set(message.member, message.value);
    }
    render();
  };

  socket.onclose = ({ code, reason }) => {
    render(code === REFUSED ? reason : "Reconnecting…");
    if (code !== REFUSED) setTimeout(connect, 1000, name);
  };

  const form = find("#status");
  form.onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    socket.send(form.elements.status.value);
    form.reset();
  };
}

if (me) {
  document.title = find("#title").textContent = `# ${room}`;
  find("#status").hidden = false;
  connect(me);
} else {
  find("#join [name=room]").value = room;
  find("#join").hidden = false;
}
