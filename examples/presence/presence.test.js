// Drives the page in headless Chromium, with two gateways on one server. `make test-presence` runs it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { createClient } from "redis";
import { WebSocket } from "ws";

const TTL_SECONDS = 3;

async function startGateway() {
  const child = spawn(process.execPath, ["gateway.js"], {
    cwd: import.meta.dirname,
    env: { ...process.env, PORT: "0", TTL_SECONDS },
    stdio: ["ignore", "pipe", "inherit"],
  });
  after(() => child.kill());
  const [line] = await once(child.stdout, "data");
  return { child, url: /http\S+/.exec(line)[0] };
}

const redis = await createClient({ url: process.env.REDIS_URL }).connect();
after(() => redis.destroy());
const [first, second, browser] = await Promise.all([
  startGateway(),
  startGateway(),
  chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu"] }),
]);
after(() => browser.close());
const context = await browser.newContext();

async function openTab(t, gateway, name) {
  const page = await context.newPage();
  t.after(() => page.close());
  await page.goto(`${gateway.url}?${new URLSearchParams({ room: t.room, name })}`);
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

test("two tabs are one person, closing one is no leave, and a status reaches the others", async (t) => {
  t.room = "tabs";
  const alice = await openTab(t, first, "Alice");
  const bob = await openTab(t, first, "Bob");
  await setStatus(bob, "Busy");
  await shows(alice, "Alice: ", "Bob: Busy");

  const bobsPhone = await openTab(t, second, "Bob");
  assert.equal((await holders(t.room, "Bob")).length, 2);
  await shows(bobsPhone, "Alice: ", "Bob: Busy");
  assert.equal(await alice.getByRole("status").textContent(), "2 here");

  await bob.close();
  while ((await holders(t.room, "Bob")).length > 1);
  await setStatus(bobsPhone, "On the train");
  await shows(alice, "Alice: ", "Bob: On the train");

  await bobsPhone.close();
  await shows(alice, "Alice: ");
  const events = (await history(t.room, "Bob")).map(({ event }) => event);
  assert.deepEqual(events, ["joined", "updated", "updated", "removed"]);
});

test("a name or a status with HTML in it stays text", async (t) => {
  const html = "<img src=x onerror=alert(1)><b>hi</b>";
  t.room = "<i>html</i>";
  const viewer = await openTab(t, first, "Zoe");
  const page = await context.newPage();
  t.after(() => page.close());
  await page.goto(second.url);
  await page.getByLabel("Name").fill(html);
  await page.getByLabel("Room", { exact: true }).fill(t.room);
  await page.getByRole("button", { name: "Join" }).click();
  await page.locator(".me").waitFor();
  await setStatus(page, html);
  await shows(viewer, `${html}: ${html}`, "Zoe: ");
  assert.equal(await viewer.locator("img, b, i").count(), 0);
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
