// Which node has a key, and the package's connections to that node.
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import calculateSlot from "cluster-key-slot";
import type { Wire } from "../arguments.js";
import type { Driver, Socket } from "../driver.js";
import { closedError, says } from "../errors.js";
import type { Reply } from "../replies.js";
import { within } from "../time.js";
import { Connection, type Endpoint } from "./connection.js";
import { Inbox } from "./inbox.js";
import { isNoPrimary, isRedirection } from "./retry.js";

const REFRESH_EVERY_MS = 100;
const LONGEST_REFRESH_MS = 1000;
/** Keeps thousands of retries, each on its own schedule, from opening a connection each. */
const REOPEN_MS = 20;
const REPLICAS_TURN_MS = 100;

type Use = "commands" | "inbox" | "replicas";

export class Router {
  private readonly nodes = new Map<string, Node>();
  private refreshing = false;
  private database: number | undefined;
  private closed = false;

  constructor(
    readonly driver: Driver,
    readonly onReconnect: (address: string) => void,
  ) {}

  get isClosed(): boolean {
    return this.closed || this.driver.isClosed();
  }

  slot(key: Wire): number {
    return this.driver.isCluster ? calculateSlot(key) : 0;
  }

  node(slot: number): Node {
    const address = this.driver.nodeAt(slot);
    let node = this.nodes.get(address);
    if (!node) this.nodes.set(address, (node = new Node(this, address)));
    return node;
  }

  /** Runs in the background, so that a dead node holds up nothing on the others. */
  refresh(): void {
    if (this.refreshing || !this.driver.refresh || this.isClosed) return;
    this.refreshing = true;
    void within(this.driver.refresh(), LONGEST_REFRESH_MS, () => {})
      .catch(() => {})
      .then(() => sleep(REFRESH_EVERY_MS, null, { ref: false }))
      .then(() => (this.refreshing = false));
  }

  async socketTo(address: string): Promise<Socket> {
    if (this.driver.database !== undefined) this.database ??= await this.selectedDatabase();
    return this.driver.socketTo(address, this.database);
  }

  close(): void {
    this.closed = true;
    for (const node of this.nodes.values()) node.close();
  }

  /** Neither library tells what `select` has chosen, but the server does. */
  private async selectedDatabase(): Promise<number | undefined> {
    try {
      return Number(/ db=(\d+)/.exec(await this.driver.send(["CLIENT", "INFO"]))![1]);
    } catch (error) {
      if (says(error, /^(NOPERM|ERR unknown)|subscribe/i)) return this.driver.database;
      throw error;
    }
  }
}

export class Node implements Endpoint {
  /** Why `reserve` takes the node to be down. */
  outage: { cause: unknown } | undefined;
  private readonly connections: Partial<Record<Use, Connection>> = {};
  private readonly failed = new Set<Use>();
  private currentInbox: Inbox | undefined;
  private nextCount: { replicas: number; copies: Promise<Reply> } | undefined;
  private counting: Promise<unknown> | undefined;

  constructor(
    readonly router: Router,
    readonly address: string,
  ) {}

  get commands(): Connection {
    return this.connection("commands");
  }

  get inbox(): Inbox {
    if (!this.currentInbox || this.currentInbox.failure) {
      this.currentInbox = new Inbox(this, this.connection("inbox"), this.currentInbox);
    }
    return this.currentInbox;
  }

  /**
   * Gives the reply to a write, and how many replicas have it. The server's WAIT speaks for its
   * own connection and blocks it, so all the writes that are ready share one.
   */
  async replicate(
    replicas: number,
    write: (connection: Connection) => Promise<Reply>,
  ): Promise<[reply: Reply, copies: Reply]> {
    while (this.counting) await this.counting;
    const connection = this.connection("replicas");
    const count = (this.nextCount ??= {
      replicas,
      copies: setImmediate().then((): Promise<Reply> => {
        const copies = connection.call(() => ["WAIT", `${count.replicas}`, `${REPLICAS_TURN_MS}`]);
        this.nextCount = undefined;
        this.counting = copies.catch(() => {}).then(() => (this.counting = undefined));
        return copies;
      }),
    });
    count.replicas = Math.max(count.replicas, replicas);
    return Promise.all([write(connection), count.copies]);
  }

  socket(): Promise<Socket> {
    return this.router.socketTo(this.address);
  }

  obsolete(): Error | undefined {
    const { driver, isClosed } = this.router;
    if (isClosed) return closedError();
    // A primary that Sentinel has replaced can go on taking writes for seconds.
    const isReplaced = !driver.isCluster && driver.nodeAt(0) !== this.address;
    return isReplaced ? new Error(`${this.address} is no longer the primary`) : undefined;
  }

  survives(error: unknown): boolean {
    if (isRedirection(error)) this.router.refresh();
    return error instanceof this.router.driver.ReplyError && !isNoPrimary(error);
  }

  close(): void {
    for (const connection of Object.values(this.connections)) connection.close(closedError());
  }

  private connection(use: Use): Connection {
    const last = this.connections[use];
    if (last && !last.failure) return last;
    const connection = new Connection(this, last?.isOpen === false ? REOPEN_MS : 0);
    connection.onFailure = () => (this.failed.add(use), this.router.refresh());
    connection.onOpen = () => this.failed.delete(use) && this.router.onReconnect(this.address);
    return (this.connections[use] = connection);
  }
}
