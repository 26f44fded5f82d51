// One shared connection to each primary, opened on demand and replaced when it fails.
import { toWire, type Argument, type Wire } from "../arguments.js";
import { call, type Driver, type Home } from "../driver.js";
import { says } from "../errors.js";
import type { Reply } from "../replies.js";
import { Link, promised, type Done } from "./link.js";

/** A key, and where it lives. */
export interface Target {
  key: Wire;
  home: Home;
}

export class Links {
  /** While there are any, idle connections stay open. */
  users = 0;
  private readonly links = new Map<string, Link>();

  constructor(
    readonly driver: Driver,
    private readonly idleLimitMs: number,
  ) {}

  to(home: Home): Link {
    const node = this.driver.nodeAt(home.slot);
    const name = home.database ? `${node}/${home.database}` : node;
    let link = this.links.get(name);
    if (!link || link.retired) {
      link = new Link(this.driver, home, this.keepIdle);
      this.links.set(name, link);
    }
    return link;
  }

  /** Has the next command to that node go on a new connection. */
  retire(node: string): void {
    for (const link of this.links.values()) if (link.node === node) link.retired = true;
  }

  /**
   * Turns to the user's client where the link cannot help: for a key in mid-migration, and when
   * the server takes no new connection, as at `maxclients` or after a change of password.
   */
  post(link: Link, { key, home }: Target, command: string, args: Wire[], done: Done): void {
    link.post(command, args, (error, reply) => {
      const clientCan = error && (link.refused || says(error, /^ASK /));
      if (!clientCan || this.driver.database() !== home.database) return done(error, reply);
      call(this.driver.send, command, args, { key }).then((own) => done(undefined, own), done);
    });
  }

  send(link: Link, target: Target, command: string, args: Argument[]): Promise<Reply> {
    return promised((done) => this.post(link, target, command, args.map(toWire), done));
  }

  private readonly keepIdle = (idleMs: number): boolean =>
    this.users > 0 || (idleMs < this.idleLimitMs && !this.driver.isClosed());
}
