// Real servers, from the launcher that all the packages' tests share.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const LAUNCHER = new URL("../../servers/run", import.meta.url).pathname;

export async function until(condition) {
  const deadline = performance.now() + 30_000;
  while (!(await condition())) {
    assert.ok(performance.now() < deadline, `timed out: ${condition}`);
    await sleep(10);
  }
}

/** `scope.after` stops them. `run` sends a command to the primary. */
export async function launch(scope, ...args) {
  const child = spawn(LAUNCHER, args, { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  scope.after(async () => {
    child.stdin.end();
    // A hook that throws would keep the later ones from running.
    if ((await exited)[0] !== 0) process.exitCode = 1;
  });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const read = async () => JSON.parse((await lines.next()).value);
  async function order(...words) {
    child.stdin.write(`${JSON.stringify(words.map(String))}\n`);
    const { ok, error } = await read();
    return error ? assert.fail(error) : ok;
  }
  return { ...(await read()), order, run: (...words) => order("send", "primary", ...words) };
}
