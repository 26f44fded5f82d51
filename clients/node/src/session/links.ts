// One shared connection to each primary, opened on demand and replaced when it fails.
import type { Argument, Wire } from "../arguments.js";
import { call, type Driver, type Home } from "../driver.js";
import { says } from "../errors.js";
import type { Reply } from "../replies.js";
import { Link } from "./link.js";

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
    const name = `${this.driver.nodeAt(home.slot)}/${home.database}`;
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
  send(link: Link, { key, home }: Target, command: string, args: Argument[]): Promise<Reply> {
    return link.send(command, args).catch((error) => {
      const clientCan = link.refused || says(error, /^ASK /);
      if (!clientCan || this.driver.database() !== home.database) throw error;
      return call(this.driver.send, command, args, { key });
    });
  }

  private readonly keepIdle = (idleMs: number): boolean =>
    this.users > 0 || (idleMs < this.idleLimitMs && !this.driver.isClosed());
}
