// Starts a real server with the module, for an application's tests.
import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { checkOptions } from "./arguments.js";
import { within } from "./time.js";

const HOST = "127.0.0.1";
/** Where the Debian package and the container image have it. */
const INSTALLED = ["/usr/lib/redis/modules/libexpset.so", "/usr/local/lib/expset/libexpset.so"];
const LONGEST_START_MS = 30_000;

export interface ServerOptions {
  /** The program. By default `REDIS_SERVER`, or redis-server or valkey-server on the PATH. */
  server?: string;
  /** The path of libexpset.so. By default `EXPSET_MODULE`, or else the one that is installed. */
  module?: string;
  /** More settings, such as `{ "expset.rules": "..." }`. */
  config?: Record<string, string | number>;
}

export interface TestServer {
  host: string;
  port: number;
  url: string;
  stop(): Promise<void>;
}

function findServer(given: string | undefined): string {
  const names = given ? [given] : ["redis-server", "valkey-server"];
  const folders = given?.includes("/") ? ["."] : (process.env.PATH ?? "").split(delimiter);
  const paths = names.flatMap((name) => folders.map((folder) => resolve(folder, name)));
  const found = paths.find((path) => existsSync(path));
  if (found) return found;
  throw new Error(
    `cannot find ${names.join(" or ")}: install Redis 7 or Valkey 8 or later, as with ` +
      "'apt install redis-server', or set REDIS_SERVER to its path",
  );
}

function findModule(given: string | undefined): string {
  const paths = given ? [given] : INSTALLED;
  const found = paths.find((path) => existsSync(path));
  if (found) return resolve(found);
  throw new Error(
    `cannot find ${paths.join(" or ")}: install expset's Debian package, or run 'make' in its ` +
      "source folder and set EXPSET_MODULE to target/release/libexpset.so",
  );
}

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, HOST);
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

async function ready(child: ChildProcess): Promise<void> {
  let log = "";
  const started = new Promise<boolean>((done, fail) => {
    function note(text: Buffer) {
      log = (log + text).slice(-10_000);
      if (log.includes("Ready to accept connections")) done(true);
    }
    for (const stream of [child.stdout, child.stderr]) stream?.on("data", note);
    child.on("error", fail).on("close", () => done(false));
  });
  if (!(await within(started, LONGEST_START_MS)))
    throw new Error(`the server did not start:\n${log}`);
}

/** Starts an empty server on a free port of the loopback address. It saves nothing. */
export async function startServer(options: ServerOptions = {}): Promise<TestServer> {
  checkOptions(options, ["server", "module", "config"]);
  const program = findServer(options.server ?? process.env.REDIS_SERVER);
  const loadmodule = findModule(options.module ?? process.env.EXPSET_MODULE);
  const port = await freePort();
  const dir = mkdtempSync(join(tmpdir(), "expset-"));
  const settings = { save: "", ...options.config, bind: HOST, port, dir, loadmodule };
  const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, `${value}`]);
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"] });
  const closed = new Promise((done) => child.on("close", done));
  function kill() {
    child.kill("SIGKILL");
    rmSync(dir, { recursive: true, force: true });
  }
  async function stop() {
    process.off("exit", kill);
    kill();
    await closed;
  }
  process.on("exit", kill);
  try {
    await ready(child);
  } catch (error) {
    await stop();
    // Another process can take the port between the probe and the start.
    if (String(error).includes("Address already in use")) return startServer(options);
    throw error;
  }
  return { host: HOST, port, url: `redis://${HOST}:${port}`, stop };
}
