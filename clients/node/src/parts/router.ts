// Which node has a key, and the package's connections to that node.
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import calculateSlot from "cluster-key-slot";
import type { Wire } from "../arguments.js";
import type { Driver, Socket } from "../driver.js";
import { closedError, isReply } from "../errors.js";
import type { Reply } from "../replies.js";
import { within } from "../time.js";
import { Connection } from "./connection.js";
import { Inbox } from "./inbox.js";
import { isAsk, isNoPrimary, isRedirection } from "./retry.js";

const REFRESH_EVERY_MS = 100;
const LONGEST_REFRESH_MS = 1000;
/** Keeps thousands of retries, each on its own schedule, from opening a connection each. */
const REOPEN_MS = 50;
const REPLICAS_TURN_MS = "100";

export class Router {
  private readonly nodes = new Map<string, Node>();
  private refreshing = false;
  private closed = false;

  constructor(
    readonly driver: Driver,
    private database: number | undefined,
    readonly onReconnect: (address: string) => void,
  ) {}

  get isClosed(): boolean {
    return this.closed || this.driver.isClosed();
  }

  slot(key: Wire): number {
    return this.driver.isCluster ? calculateSlot(key) : 0;
  }

  node(slot: number): Node {
    const address = this.driver.nodeAt(slot) ?? "an unknown node";
    if (!this.nodes.has(address)) this.nodes.set(address, new Node(this, address));
    return this.nodes.get(address)!;
  }

  /** Runs in the background, so that a dead node holds up nothing on the others. */
  async refresh(): Promise<void> {
    if (this.refreshing || !this.driver.refresh || this.isClosed) return;
    this.refreshing = true;
    await within(this.driver.refresh(), LONGEST_REFRESH_MS).catch(() => {});
    await sleep(REFRESH_EVERY_MS, null, { ref: false });
    this.refreshing = false;
  }

  async socketTo(address: string): Promise<Socket> {
    const { send, database: canSelect, socketTo } = this.driver;
    // If neither the library nor the server tells, the call fails: a guess could misplace a lock.
    if (canSelect) this.database ??= Number(/ db=(\d+)/.exec(await send(["CLIENT", "INFO"]))![1]);
    return socketTo(address, this.database);
  }

  close(): void {
    this.closed = true;
    for (const { connections } of this.nodes.values()) {
      for (const connection of connections.values()) connection.close(closedError());
    }
  }
}

/** ASK is left to the user's client, which alone can reach a node that has no slot yet. */
const throughClient = ({ send }: Driver): Socket => ({
  async open() {},
  close() {},
  send(words, onReply, onError) {
    const key = words[words[0] === "EXPSET.MALLOW" ? 2 : 1];
    send(words, key === undefined ? key : { key }).then(onReply, onError);
  },
});

type Use = "commands" | "inbox" | "replicas" | "asked";

export class Node {
  readonly connections = new Map<Use, Connection>();
  /** Why `reserve` takes the node to be down. */
  outage: { cause: unknown } | undefined;
  private readonly failed = new Set<Use>();
  private currentInbox: Inbox | undefined;
  private nextCount: { replicas: number; copies: Promise<Reply> } | undefined;
  private counting: Promise<unknown> | undefined;

  constructor(
    readonly router: Router,
    readonly address: string,
  ) {}

  /** The connection for a command whose last try failed in that way. */
  commands(lastFailure?: unknown): Connection {
    return this.connection(isAsk(lastFailure) ? "asked" : "commands");
  }

  inbox(): Inbox {
    if (this.currentInbox && !this.currentInbox.failure) return this.currentInbox;
    return (this.currentInbox = new Inbox(this, this.connection("inbox"), this.currentInbox));
  }

  /**
   * Gives the reply to a write, and how many replicas have it. The server's WAIT speaks for its
   * own connection and blocks it, so all the writes that are ready share one.
   */
  async replicate(replicas: number, write: (on: Connection) => Promise<Reply>): Promise<Reply[]> {
    while (this.counting) await this.counting;
    const connection = this.connection("replicas");
    const wait = (): Promise<Reply> => {
      const copies = connection.call(() => ["WAIT", `${count.replicas}`, REPLICAS_TURN_MS]);
      this.nextCount = undefined;
      this.counting = copies.catch(() => {}).then(() => (this.counting = undefined));
      return copies;
    };
    const count = (this.nextCount ??= { replicas, copies: setImmediate().then(wait) });
    count.replicas = Math.max(count.replicas, replicas);
    return Promise.all([write(connection), count.copies]);
  }

  private connection(use: Use): Connection {
    const last = this.connections.get(use);
    if (last && !last.failure) return last;
    const { router, address, failed } = this;
    const { driver } = router;
    const delay = last?.isOpen === false ? sleep(REOPEN_MS) : Promise.resolve();
    const connection = new Connection({
      socket: () =>
        delay.then(() => (use === "asked" ? throughClient(driver) : router.socketTo(address))),
      obsolete: () => {
        if (router.isClosed) return closedError();
        // A primary that Sentinel has replaced can go on taking writes for seconds.
        const isReplaced = !driver.isCluster && router.node(0) !== this;
        return isReplaced ? new Error(`${address} is no longer the primary`) : undefined;
      },
      survives(error) {
        if (isRedirection(error)) void router.refresh();
        return isReply(error) && !isNoPrimary(error);
      },
      onOpen: () => failed.delete(use) && router.onReconnect(address),
      onFailure: () => (failed.add(use), router.refresh()),
    });
    this.connections.set(use, connection);
    return connection;
  }
}
