// Drives the page in headless Chromium, with several gateways on one server. `make test-presence` runs it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { createClient } from "redis";
import { WebSocket } from "ws";

const TTL_SECONDS = 4;
/** With this, whoever is gone soon has left on purpose, and a slow reload is still in time. */
const PATIENT = { TTL_SECONDS: 600, LINGER_SECONDS: 600 };

const children = [];
after(() => children.forEach((child) => child.kill("SIGKILL")));

function spawnGateway(settings, stderr = "inherit") {
  const child = spawn(process.execPath, ["gateway.js"], {
    cwd: import.meta.dirname,
    env: { ...process.env, PORT: "0", TTL_SECONDS, LINGER_SECONDS: 0.2, ...settings },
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
after(() => redis.destroy());
const [first, second, patient, browser] = await Promise.all([
  startGateway(),
  startGateway(),
  startGateway(PATIENT),
  chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-gpu"],
    ignoreDefaultArgs: ["--disable-back-forward-cache"],
  }),
]);
after(() => browser.close());
const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"] });

async function visit(t, url) {
  const page = await context.newPage();
  t.after(() => page.close());
  await page.goto(url);
  return page;
}

const press = (page, name) => page.getByRole("button", { name }).click();

async function join(page, name, room) {
  await page.getByLabel("Name").fill(name);
  await page.getByLabel("Room", { exact: true }).fill(room);
  await page.keyboard.press("Enter");
}

async function openTab(t, gateway, name) {
  const page = await visit(t, `${gateway.url}?${new URLSearchParams({ room: t.room, name })}`);
  await page.locator(".me").waitFor();
  return page;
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

async function setStatus(page, status) {
  await page.getByLabel("Your status").fill(status);
  await page.keyboard.press("Enter");
}

const holders = (room, name) => redis.sendCommand(["EXPSET.HOLDERS", `room:${room}`, name]);

async function history(room, name) {
  const entries = (await redis.xRange("rooms", "-", "+")).map(({ message }) => message);
  return entries.filter(({ key, member }) => key === `room:${room}` && member === name);
}

const eventsOf = async (room, name) => (await history(room, name)).map(({ event }) => event);

async function until(condition) {
  const deadline = Date.now() + 30_000;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `timed out: ${condition}`);
    await sleep(20);
  }
}

const stores = (room, name, status) =>
  until(async () => (await redis.sendCommand(["EXPSET.GET", `room:${room}`, name])) === status);

test("two tabs are one person, closing one is no leave, and a status reaches the others", async (t) => {
  t.room = "tabs";
  const alice = await openTab(t, first, "Alice");
  const bob = await openTab(t, first, "Bob");
  await setStatus(bob, "Busy");
  await shows(alice, "Alice: ", "Bob: Busy");

  const bobsPhone = await openTab(t, patient, "Bob");
  assert.equal((await holders(t.room, "Bob")).length, 2);
  await shows(bobsPhone, "Alice: ", "Bob: Busy");
  assert.equal(await alice.getByRole("status").textContent(), "2 here");

  await bob.close();
  while ((await holders(t.room, "Bob")).length > 1);
  await setStatus(bobsPhone, "On the train");
  await shows(alice, "Alice: ", "Bob: On the train");

  await press(bobsPhone, "Leave");
  await shows(alice, "Alice: ");
  assert.deepEqual(await eventsOf(t.room, "Bob"), ["joined", "updated", "updated", "removed"]);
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

test("a status stays through a second press and a reload, and Clear clears it", async (t) => {
  t.room = "reload";
  const page = await openTab(t, patient, "Alice");
  await setStatus(page, "Busy");
  await shows(page, "Alice: Busy");
  await press(page, "Set status");
  await setStatus(page, "");
  await page.reload();
  await shows(page, "Alice: Busy");
  assert.deepEqual(await eventsOf(t.room, "Alice"), ["joined", "updated"]);

  await press(page, "Clear");
  await shows(page, "Alice: ");
  await page.reload();
  await shows(page, "Alice: ");
});

test("a status stays through a restart, and a silent network is said and swallows none", async (t) => {
  t.room = "outages";
  const old = await startGateway();
  const page = await openTab(t, old, "Alice");
  await setStatus(page, "Busy");
  await shows(page, "Alice: Busy");

  // To the gateway, this is a server that has restarted empty.
  await redis.del([`room:${t.room}`, "rooms"]);
  await stores(t.room, "Alice", "Busy");

  old.child.kill();
  await once(old.child, "exit");
  await redis.del(`room:${t.room}`);
  const { child } = await startGateway({ PORT: new URL(old.url).port });
  await stores(t.room, "Alice", "Busy");
  await page.getByText("1 here").waitFor();

  child.kill("SIGSTOP");
  await setStatus(page, "In a tunnel");
  await page.getByText("Reconnecting").waitFor();
  assert.equal(await page.getByLabel("Your status").inputValue(), "In a tunnel");
  // What the frozen gateway was sent dies with it.
  child.kill("SIGKILL");
  await once(child, "exit");
  await startGateway({ PORT: new URL(old.url).port });
  await shows(page, "Alice: In a tunnel");
});

test("an invitation has the room but not the name, and there is a way out", async (t) => {
  t.room = "tea & cake";
  const alice = await openTab(t, patient, "Alice");
  await press(alice, "Invite");
  await alice.getByText("Link copied").waitFor();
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

test("Back leaves at once though the page is cached, and Forward returns", async (t) => {
  t.room = "back";
  const page = await visit(t, `${first.url}style.css`);
  await page.goto(`${patient.url}?room=${t.room}&name=Bob`);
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
  assert.deepEqual(await eventsOf(t.room, "Bob"), [
    "joined",
    "updated",
    "removed",
    "joined",
    "updated",
  ]);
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

test("on a phone in a crowd the status box is in view, and Arabic and a flag are whole", async (t) => {
  t.room = "crowd";
  const crowd = Array.from({ length: 199 }, (_, index) => [`Guest ${index}`, "600"]);
  await redis.sendCommand(["EXPSET.MADD", "room:crowd", ...crowd.flat()]);
  const page = await openTab(t, patient, "🇧🇷 Ana");
  await page.setViewportSize({ width: 360, height: 640 });
  await page.getByText("200 here").waitFor();
  const isInView = () =>
    page.getByLabel("Your status").evaluate((box) => {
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
  const alice = await openTab(t, first, "Alice");
  const bob = await openTab(t, second, "Bob");
  await openTab(t, second, "Alice");
  await shows(alice, "Alice: ", "Bob: ");

  second.child.kill("SIGKILL");
  await once(second.child, "exit");
  const [seconds, microseconds] = await redis.time();
  await shows(alice, "Alice: ");
  // By the server's clock, so that a slow browser cannot fail the test.
  const { event, at } = (await history(t.room, "Bob")).at(-1);
  assert.equal(event, "expired");
  assert.ok(at - (seconds * 1000 + microseconds / 1000) <= TTL_SECONDS * 1000);
  assert.equal((await history(t.room, "Alice")).length, 1);
  await bob.getByText("Reconnecting").waitFor();
});
