// Drives the page in headless Chromium, with several gateways on one server. `make test-presence` runs it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { createExpset } from "expset/redis";
import { chromium } from "playwright-core";
import { createClient } from "redis";
import { WebSocket } from "ws";

const PATIENCE_MS = 60_000;
/** Other gateways let nobody expire, so whoever is gone has left on purpose. */
const BRIEF = { TTL_SECONDS: 3, LINGER_SECONDS: 0.2 };

const children = [];
after(() => children.forEach((child) => child.kill("SIGKILL")));

function spawnGateway(settings, stderr = "inherit") {
  const child = spawn(process.execPath, ["gateway.js"], {
    cwd: import.meta.dirname,
    env: { ...process.env, PORT: "0", TTL_SECONDS: 600, LINGER_SECONDS: 600, ...settings },
    stdio: ["ignore", "pipe", stderr],
  });
  children.push(child);
  return child;
}

async function startGateway(settings) {
  const child = spawnGateway(settings);
  const [line] = await once(child.stdout, "data");
  return { child, url: /http\S+/.exec(line)[0] };
}

const redis = await createClient({ url: process.env.REDIS_URL }).connect();
const sets = createExpset(redis, { timeout: { ms: PATIENCE_MS } });
after(() => sets.close().then(() => redis.destroy()));
const [first, second, browser] = await Promise.all([
  startGateway(),
  startGateway({ LINGER_SECONDS: 0.2 }),
  chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-gpu"],
    ignoreDefaultArgs: ["--disable-back-forward-cache"],
  }),
]);
after(() => browser.close());
const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"] });
context.setDefaultTimeout(PATIENCE_MS);
// A page must not take a busy machine for a silent network, unless its test asks for that.
await context.addInitScript(() => {
  const start = window.setTimeout;
  window.setTimeout = (run, ms) => (ms < 4000 || window.noticesSilence ? start(run, ms) : 0);
});

async function visit(t, url, prepare) {
  const page = await context.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  t.after(() => page.close().then(() => assert.deepEqual(errors, [])));
  await prepare?.(page);
  await page.goto(url);
  return page;
}

const press = (page, name) => page.getByRole("button", { name }).click();

async function join(page, name, room) {
  await page.getByLabel("Name").fill(name);
  await page.getByLabel("Room", { exact: true }).fill(room);
  await page.keyboard.press("Enter");
}

const linkTo = (gateway, fields) => `${gateway.url}?${new URLSearchParams(fields)}`;

async function openTab(t, gateway, name, prepare) {
  const page = await visit(t, linkTo(gateway, { room: t.room, name }), prepare);
  await page.locator(".me").waitFor();
  return page;
}

/** Opens a tab whose WebSocket can go silent. What it says meanwhile is kept in `unsent`. */
async function openTabOnBadNetwork(t, gateway, name) {
  const network = { isSilent: false, unsent: [] };
  const page = await openTab(t, gateway, name, (page) =>
    page.routeWebSocket(/./, (tab) => {
      const server = tab.connectToServer();
      tab.onMessage((data) => (network.isSilent ? network.unsent.push(data) : server.send(data)));
      server.onMessage((data) => network.isSilent || tab.send(data));
      network.reconnect = () => ((network.isSilent = false), tab.close());
    }),
  );
  return [page, network];
}

/** Waits until the page lists exactly these people, each as "name: status". */
const shows = (page, ...people) =>
  page.waitForFunction(
    (expected) =>
      [...document.querySelectorAll("#people li")]
        .map(({ children: [, name, status] }) => `${name.textContent}: ${status.textContent}`)
        .join("\n") === expected,
    people.join("\n"),
    { polling: 20 },
  );

const statusBox = (page) => page.getByLabel("Your status");

async function setStatus(page, status) {
  await statusBox(page).fill(status);
  await page.keyboard.press("Enter");
}

async function until(condition) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `timed out: ${condition}`);
    await sleep(20);
  }
}

const textOf = (value) => value && value.split("\n")[0];
const stores = (room, name, status) =>
  until(async () => textOf(await sets.get(`room:${room}`, name)) === status);
const holds = (room, name, count) =>
  until(async () => (await sets.holders(`room:${room}`, name)).length === count);

/** Records a person's changes from now on. The result waits for that many, and lists them. */
async function record(t, name) {
  const watch = await sets.watch(`room:${t.room}`);
  t.after(() => watch.close());
  const changes = [];
  void (async () => {
    for await (const { event, reason, member, value } of watch) {
      if (member === name) changes.push(event === "updated" ? textOf(value) : (reason ?? event));
    }
  })();
  return (count) => until(() => changes.length >= count).then(() => changes);
}

test("two tabs are one person, closing one is no leave, and a status reaches the others", async (t) => {
  t.room = "tabs";
  const changes = await record(t, "Bob");
  const alice = await openTab(t, first, "Alice");
  const bob = await openTab(t, second, "Bob");
  await setStatus(bob, "Busy");
  await shows(alice, "Alice: ", "Bob: Busy");

  const bobsPhone = await openTab(t, first, "Bob");
  await holds(t.room, "Bob", 2);
  await shows(bobsPhone, "Alice: ", "Bob: Busy");
  assert.equal(await alice.getByRole("status").textContent(), "2 here");

  await bob.close();
  await holds(t.room, "Bob", 1);
  await setStatus(bobsPhone, "On the train");
  await shows(alice, "Alice: ", "Bob: On the train");

  await press(bobsPhone, "Leave");
  await shows(alice, "Alice: ");
  assert.deepEqual(await changes(4), ["joined", "Busy", "On the train", "removed"]);
});

test("a name or a status with HTML in it stays text", async (t) => {
  const html = "<img src=x onerror=alert(1)><b>hi</b>";
  t.room = "<i>html</i>";
  const viewer = await openTab(t, first, "Zoe");
  const page = await visit(t, second.url);
  await page.getByLabel("Name").fill(html);
  await page.getByLabel("Room", { exact: true }).fill(t.room);
  await page.getByRole("button", { name: "Join" }).click();
  await page.locator(".me").waitFor();
  await setStatus(page, html);
  await shows(viewer, `${html}: ${html}`, "Zoe: ");
  assert.equal(await viewer.locator("img, b, i").count(), 0);
});

test("a status does not follow a tab into another room, or to another name", async (t) => {
  t.room = "private";
  const page = await openTab(t, first, "Alice");
  await setStatus(page, "Secret");
  await shows(page, "Alice: Secret");
  async function hasNoStatus(room, name, enter) {
    const changes = await record(Object.assign(t, { room }), name);
    await enter();
    await page.locator(".me", { hasText: name }).waitFor();
    assert.equal(await statusBox(page).inputValue(), "");
    await setStatus(page, `${name} in ${room}`);
    assert.deepEqual(await changes(2), ["joined", `${name} in ${room}`]);
  }
  const open = (fields) => () => page.goto(linkTo(first, fields));
  await hasNoStatus("public", "Alice", open({ room: "public" }));
  await hasNoStatus("public", "Bob", open({ room: "public", name: "Bob" }));
  await press(page, "Leave");
  await holds("public", "Bob", 0);
  await hasNoStatus("public", "Bob", () => join(page, "Bob", "public"));
});

test("the box follows another tab unless it is being typed in, and an empty box clears", async (t) => {
  t.room = "box";
  const [one, other] = [await openTab(t, first, "Alice"), await openTab(t, second, "Alice")];
  await setStatus(one, "Busy");
  await shows(other, "Alice: Busy");
  assert.equal(await statusBox(other).inputValue(), "Busy");

  await statusBox(other).fill("");
  await press(other, "Set status");
  await shows(one, "Alice: ");
  assert.equal(await statusBox(one).inputValue(), "");

  await statusBox(other).fill("Half a thou");
  await setStatus(one, "Lunch");
  await shows(other, "Alice: Lunch");
  assert.equal(await statusBox(other).inputValue(), "Half a thou");
  await press(other, "Clear");
  await shows(one, "Alice: ");
});

test("a reload is no leave, and sends a status that a silent network swallowed", async (t) => {
  t.room = "reload";
  const changes = await record(t, "Alice");
  const [page, network] = await openTabOnBadNetwork(t, first, "Alice");
  for (const status of ["In a tunnel", ""]) {
    network.isSilent = true;
    await setStatus(page, status);
    await until(() => network.unsent.pop());
    network.isSilent = false;
    await page.reload();
    await shows(page, `Alice: ${status}`);
    assert.equal(await statusBox(page).inputValue(), status);
  }
  assert.deepEqual(await changes(3), ["joined", "In a tunnel", ""]);
});

test("the newest status wins over a cut-off tab, a late delivery and a wrong clock", async (t) => {
  t.room = "newest";
  const [cutOff, network] = await openTabOnBadNetwork(t, second, "Alice");
  network.isSilent = true;
  await setStatus(cutOff, "Older");
  await until(() => network.unsent.length);
  const phone = await openTab(t, first, "Alice", (page) =>
    page.addInitScript(() => (Date.now = () => new Date().getTime() - 3_600_000)),
  );
  const changes = await record(t, "Alice");
  await setStatus(phone, "Newer");
  await shows(phone, "Alice: Newer");

  const { origin } = new URL(first.url);
  const oldConnection = new WebSocket(linkTo(first, { room: t.room, name: "Alice" }), { origin });
  await once(oldConnection, "message");
  oldConnection.send(network.unsent[0]);
  oldConnection.close(4000);
  await once(oldConnection, "close");
  await network.reconnect();
  await shows(cutOff, "Alice: Newer");
  assert.equal(await statusBox(cutOff).inputValue(), "Newer");

  // This time, Alice has left the room altogether before the tab is back.
  network.isSilent = true;
  await press(phone, "Clear");
  await shows(phone, "Alice: ");
  await press(phone, "Leave");
  await sets.rem(`room:${t.room}`, "Alice");
  await network.reconnect();
  assert.deepEqual(await changes(5), ["Newer", "", "removed", "joined", ""]);
  await shows(cutOff, "Alice: ");
  assert.equal(await statusBox(cutOff).inputValue(), "");
});

test("a status stays through a restart, and a silent gateway is said and swallows none", async (t) => {
  t.room = "outages";
  const { url, child } = await startGateway(BRIEF);
  const page = await openTab(t, { url }, "Alice", (page) =>
    page.addInitScript(() => (window.noticesSilence = true)),
  );
  await setStatus(page, "Busy");
  await shows(page, "Alice: Busy");

  // To the gateway, this is a server that has restarted empty.
  await redis.del([`room:${t.room}`, `statuses:room:${t.room}`]);
  await stores(t.room, "Alice", "Busy");

  child.kill("SIGSTOP");
  await page.getByText("Reconnecting").waitFor();
  await setStatus(page, "In a tunnel");
  child.kill("SIGKILL");
  await once(child, "exit");
  await startGateway({ PORT: new URL(url).port });
  await shows(page, "Alice: In a tunnel");
});

test("spellings of a room are one room, and Unicode forms of a name are one person", async (t) => {
  t.room = "Café Straße kb";
  const page = await openTab(t, first, "Zo\u00eb");
  await setStatus(page, "Busy");
  await stores("café strasse kb", "Zo\u00eb", "Busy");
  const other = await visit(t, first.url);
  for (const room of ["cafe\u0301 straße Kb", " CAFÉ  STRASSE ＫＢ\ufe0f"]) {
    await join(other, "Zoe\u0308", room);
    await other.locator(".me").waitFor();
    await shows(other, "Zo\u00eb: Busy");
    await press(other, "Leave");
  }
  await join(other, "Bob", "Cafe Straße kb");
  await shows(other, "Bob: ");
});

test("with storage denied, one can join, set a status and leave", async (t) => {
  const deny = () =>
    Object.defineProperty(window, "sessionStorage", {
      get() {
        throw new DOMException("Access is denied", "SecurityError");
      },
    });
  const page = await visit(t, first.url, (page) => page.addInitScript(deny));
  await join(page, "Alice", "denied");
  await setStatus(page, "Busy");
  await shows(page, "Alice: Busy");
  await press(page, "Leave");
  await holds("denied", "Alice", 0);
});

test("an invitation has the room but not the name, and there is a way out", async (t) => {
  t.room = "tea & cake";
  const alice = await openTab(t, first, "Alice");
  await press(alice, "Invite");
  await until(() => alice.evaluate(() => navigator.clipboard.readText()));
  const link = await alice.evaluate(() => navigator.clipboard.readText());
  assert.equal(link, alice.url());
  assert.doesNotMatch(link, /Alice/);

  const friend = await visit(t, link);
  assert.equal(await friend.getByLabel("Name").inputValue(), "");
  assert.equal(await friend.getByLabel("Room", { exact: true }).inputValue(), t.room);
  await join(friend, "Bob", t.room);
  await shows(alice, "Alice: ", "Bob: ");

  await press(friend, "Leave");
  await shows(alice, "Alice: ");
  await join(friend, "Bob", "elsewhere");
  await shows(friend, "Bob: ");
});

/** The controls that stick out of the card or the screen, or are too small for a finger. */
const misfits = () => {
  const edge = Math.min(document.querySelector("main").getBoundingClientRect().right, innerWidth);
  return [...document.querySelectorAll("button, input")]
    .filter((control) => {
      const { right, width, height } = control.getBoundingClientRect();
      return control.checkVisibility() && (right > edge - 16 || Math.min(width, height) < 44);
    })
    .map((control) => control.outerHTML);
};

test("controls fit the card and a finger, and Invite gets its label back", async (t) => {
  const page = await visit(t, first.url);
  for (const [width, room] of [
    [1280, "Weekly product planning"],
    [320, "W".repeat(40)],
  ]) {
    await page.setViewportSize({ width, height: 640 });
    assert.deepEqual(await page.evaluate(misfits), []);
    await join(page, "Alice", room);
    // It is measured in the page as the label changes, which a slow test could miss.
    await page.evaluate(`window.whileCopied = null;
      new MutationObserver(([{ target }]) => (whileCopied ??= [target.textContent, (${misfits})()]))
        .observe(document.querySelector("#invite"), { childList: true })`);
    await press(page, "Invite");
    await until(() => page.evaluate(() => window.whileCopied));
    assert.deepEqual(await page.evaluate(() => window.whileCopied), ["Link copied", []]);
    await page.getByRole("button", { name: "Invite" }).waitFor();
    await press(page, "Leave");
  }
});

test("Back leaves at once though the page is cached, and Forward returns", async (t) => {
  t.room = "back";
  const changes = await record(t, "Bob");
  const page = await visit(t, `${second.url}style.css`);
  await page.goto(`${first.url}?room=${t.room}&name=Bob`);
  await page.locator(".me").waitFor();
  await setStatus(page, "Busy");
  await shows(page, "Bob: Busy");
  // Playwright loses track of a cached page, so the server is asked what happened.
  const browserTab = await context.newCDPSession(page);
  const { entries } = await browserTab.send("Page.getNavigationHistory");
  const goTo = ({ id }) => browserTab.send("Page.navigateToHistoryEntry", { entryId: id });
  await goTo(entries.at(-2));
  await stores(t.room, "Bob", null);
  await goTo(entries.at(-1));
  await stores(t.room, "Bob", "Busy");
  assert.deepEqual(await changes(5), ["joined", "Busy", "removed", "joined", "Busy"]);
});

test("a blank room, or a reserved or invisible name, gives the form with the reason", async (t) => {
  const page = await visit(t, first.url);
  for (const [name, room, reason] of [
    ["Alice", "   ", "The room needs a character"],
    ["__expset__", "form", "That name is reserved"],
    ["\u200b\u3164", "form", "The name needs a character"],
    ["Alice", "\u2800", "The room needs a character"],
    ["  ", "form", "The name needs a character"],
  ]) {
    await join(page, name, room);
    await page.getByRole("alert").getByText(reason).waitFor();
    assert.equal(await page.getByLabel("Name").inputValue(), name);
  }
  await join(page, "Alice", "form");
  await shows(page, "Alice: ");
});

test("200 arrivals are listed in order, and no row is built twice", async (t) => {
  t.room = "arrivals";
  const page = await openTab(t, first, "Zoe");
  await page.evaluate(() => {
    window.added = 0;
    new MutationObserver((changes) => {
      for (const { addedNodes } of changes) window.added += addedNodes.length;
    }).observe(document.querySelector("#people"), { childList: true });
  });
  const guests = Array.from({ length: 200 }, (_, index) => `Guest ${100 + ((index * 7) % 200)}`);
  await Promise.all(guests.map((guest) => sets.add("room:arrivals", guest, { minutes: 10 })));
  await sets.rem("room:arrivals", guests.pop());
  await sets.add("room:arrivals", "Zz", { minutes: 10 }, { value: "Set by hand" });
  await setStatus(page, "Busy");
  await shows(
    page,
    ...guests.toSorted().map((guest) => `${guest}: `),
    "Zoe: Busy",
    "Zz: Set by hand",
  );
  assert.equal(await page.evaluate(() => window.added), 201);
});

test("on a phone in a crowd the status box is in view, and Arabic and a flag are whole", async (t) => {
  t.room = "crowd";
  const crowd = Array.from({ length: 199 }, (_, index) => [`Guest ${index}`, "600"]);
  await redis.sendCommand(["EXPSET.MADD", "room:crowd", ...crowd.flat()]);
  const page = await openTab(t, first, "🇧🇷 Ana");
  await page.setViewportSize({ width: 360, height: 640 });
  await page.getByText("200 here").waitFor();
  const isInView = () =>
    statusBox(page).evaluate((box) => {
      const { top, bottom, right } = box.getBoundingClientRect();
      return top >= 0 && bottom <= innerHeight && right <= innerWidth;
    });
  assert.ok(await isInView());
  await page.evaluate(() => scrollTo(0, 5000));
  assert.ok(await isInView());

  await setStatus(page, "مرحبا!");
  const status = page.locator(".me .status", { hasText: "مرحبا" });
  assert.equal(await status.evaluate((text) => getComputedStyle(text).direction), "rtl");
  assert.equal(await page.locator(".me .avatar").textContent(), "🇧🇷");
});

test("a port that is in use gets one line that says what to do", async () => {
  const child = spawnGateway({ PORT: new URL(first.url).port }, "pipe");
  const [said, [code]] = await Promise.all([text(child.stderr), once(child, "exit")]);
  assert.match(said, /^Cannot listen on port \d+: it is in use. Set PORT .*\n$/);
  assert.equal(code, 1);
});

test("a bad name, or another site's page, is refused", async () => {
  const { origin } = new URL(first.url);
  for (const [name, from] of [
    ["", origin],
    ["x".repeat(41), origin],
    ["__expset__", origin],
    ["Alice", new URL(second.url).origin],
  ]) {
    const socket = new WebSocket(`${first.url}?room=bad&name=${name}`, { origin: from });
    assert.equal((await once(socket, "close"))[0], 1008);
  }
  assert.equal(await redis.exists("room:bad"), 0);
});

test("after kill -9 of a gateway, its people leave within the ttl", async (t) => {
  t.room = "crash";
  const doomed = await startGateway(BRIEF);
  const alice = await openTab(t, first, "Alice");
  const changes = await record(t, "Alice");
  const bob = await openTab(t, doomed, "Bob");
  await openTab(t, doomed, "Alice");
  await shows(alice, "Alice: ", "Bob: ");

  doomed.child.kill("SIGKILL");
  await once(doomed.child, "exit");
  // By the server's clock, so that a slow browser cannot fail the test.
  const msLeft = await redis.sendCommand(["EXPSET.PTTL", "room:crash", "Bob"]);
  assert.ok(msLeft <= BRIEF.TTL_SECONDS * 1000);
  await shows(alice, "Alice: ");
  await holds(t.room, "Alice", 1);
  await bob.getByText("Reconnecting").waitFor();
  await setStatus(alice, "Still here");
  assert.deepEqual(await changes(1), ["Still here"]);
});
