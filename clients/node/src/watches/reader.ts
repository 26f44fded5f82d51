// Follows all the watched feeds of one server, or one slot, with one blocking XREAD.
//
// Subscriptions that have come equally far in a feed share a cursor. A round reads from some
// cursors, checks that their feeds are whole, and only then hands out what it read. An XREAD that
// blocks cannot take on another feed, so a new cursor is polled on the side until the next round.
import type { Home } from "../driver.js";
import { says } from "../errors.js";
import { Link } from "../session/link.js";
import type { Links } from "../session/links.js";
import { isOutage } from "../session/resend.js";
import { pause } from "../time.js";
import { checkFeeds, isAfter, readFeeds, type FeedEntry, type Position } from "./feed.js";
import { Gap, type Subscription } from "./subscription.js";

/** Bounds how late a broken feed is noticed, since that wakes no reader. */
const CHECK_EVERY_MS = 1000;
/** With thousands of feeds it is longer, which bounds what idle watches cost. */
const CHECK_EVERY_MS_PER_FEED = 0.6;
const POLL_MS = 25;
/** A round costs in proportion to its feeds, so a rest in proportion bounds the CPU it takes. */
const REST_MS_PER_FEED = 0.01;

interface Cursor extends Position {
  /** By the set's name. */
  subscriptions: Map<string, Set<Subscription>>;
  inRound: boolean;
  checkedAt: number;
}

export class Reader {
  readonly link: Link;
  /** How many watches it serves. */
  users = 0;
  private readonly cursors = new Set<Cursor>();
  private readonly cursorOf = new Map<Subscription, Cursor>();
  private reading = false;
  private polling = false;

  constructor(
    private readonly links: Links,
    readonly home: Home,
  ) {
    this.link = new Link(links.driver, home);
  }

  /** Its connection has failed, or may not lead to the primary. */
  get isStale(): boolean {
    return this.link.retired || this.link.node !== this.links.driver.nodeAt(this.home.slot);
  }

  follow(subscription: Subscription): void {
    if (this.link.failure) return subscription.end(this.link.failure);
    const cursor = {
      ...subscription.position,
      subscriptions: new Map(),
      inRound: false,
      checkedAt: 0,
    };
    subscription.active = true;
    this.cursors.add(cursor);
    this.attach(subscription, cursor);
    if (!this.reading) void this.read();
    else if (!this.polling) void this.poll();
  }

  unfollow(subscription: Subscription): void {
    const cursor = this.cursorOf.get(subscription);
    if (!cursor) return;
    subscription.active = false;
    subscription.position.id = cursor.id;
    this.cursorOf.delete(subscription);
    const others = cursor.subscriptions.get(subscription.key)!;
    others.delete(subscription);
    if (others.size === 0) cursor.subscriptions.delete(subscription.key);
    if (cursor.subscriptions.size === 0) this.cursors.delete(cursor);
  }

  private attach(subscription: Subscription, cursor: Cursor): void {
    const others = cursor.subscriptions.get(subscription.key) ?? new Set();
    cursor.subscriptions.set(subscription.key, others.add(subscription));
    this.cursorOf.set(subscription, cursor);
  }

  private get checkEveryMs(): number {
    return Math.max(CHECK_EVERY_MS, this.cursors.size * CHECK_EVERY_MS_PER_FEED);
  }

  private waiting(): Cursor[] {
    return [...this.cursors].filter(({ inRound }) => !inRound);
  }

  private async read(): Promise<void> {
    this.reading = true;
    while (this.cursors.size > 0) {
      const cursors = this.waiting();
      if (cursors.length === 0) {
        await pause(POLL_MS);
        continue;
      }
      const oldest = cursors.reduce((time, { checkedAt }) => Math.min(time, checkedAt), Infinity);
      const blockMs = Math.ceil(oldest + this.checkEveryMs - performance.now());
      await this.round(this.link, cursors, oldest === 0 ? 0 : blockMs);
    }
    this.reading = false;
  }

  private async poll(): Promise<void> {
    this.polling = true;
    for (await pause(0); this.waiting().length > 0; await pause(POLL_MS)) {
      await this.round(this.links.to(this.home), this.waiting(), 0);
    }
    this.polling = false;
  }

  private async round(link: Link, cursors: Cursor[], blockMs: number): Promise<void> {
    for (const cursor of cursors) cursor.inRound = true;
    try {
      await this.advance(link, cursors, blockMs);
    } catch (error) {
      await this.recover(link, cursors, error);
    }
    this.merge(cursors);
    const restMs = cursors.length * REST_MS_PER_FEED;
    if (restMs >= 1) await pause(restMs);
    for (const cursor of cursors) cursor.inRound = false;
  }

  private async advance(link: Link, cursors: Cursor[], blockMs: number): Promise<void> {
    const entries = await readFeeds(link, cursors, blockMs);
    if (this.isStale) {
      throw this.link.failure ?? new Error("another node has become the primary");
    }
    const now = performance.now();
    // A read that has timed out checks all its feeds, which keeps the quiet ones in step.
    const dueBefore = now - (blockMs > 0 && entries.size === 0 ? 0 : this.checkEveryMs);
    const due = cursors.filter(
      ({ name, checkedAt }) => entries.has(name) || checkedAt === 0 || checkedAt <= dueBefore,
    );
    const whole = await checkFeeds(link, due);
    for (const [index, cursor] of due.entries()) {
      if (whole[index]) this.deliver(cursor, entries.get(cursor.name) ?? [], now);
      else this.end(cursor, new Gap());
    }
  }

  private deliver(cursor: Cursor, entries: FeedEntry[], now: number): void {
    if (cursor.checkedAt === 0) for (const each of subscribersOf(cursor)) each.checked = true;
    cursor.checkedAt = now;
    const receivers = new Set<Subscription>();
    const first = entries.findIndex(({ id }) => isAfter(id, cursor.id));
    for (const entry of first < 0 ? [] : entries.slice(first)) {
      cursor.id = entry.id;
      for (const subscription of cursor.subscriptions.get(entry.key) ?? []) {
        subscription.receive(entry);
        receivers.add(subscription);
      }
    }
    for (const each of receivers) if (each.ended || each.isBehind) this.unfollow(each);
  }

  private async recover(link: Link, cursors: Cursor[], error: unknown): Promise<void> {
    const { driver } = this.links;
    if (link.failure || !driver.isReply(error) || isOutage(driver, error)) {
      if (link === this.link) {
        // What broke this connection has likely broken the one for snapshots too.
        if (link.failure && this.users > 0) this.links.retire(link.node);
        link.close(error);
      }
      for (const cursor of link === this.link ? this.cursors : cursors) this.end(cursor, error);
    } else if (cursors.length > 1) {
      // One feed of a wrong type, or outside the ACL, must not end the watches of the others.
      const alone = (cursor: Cursor) =>
        this.advance(link, [cursor], 0).catch((own) => this.recover(link, [cursor], own));
      await Promise.all(cursors.map(alone));
    } else {
      // A snapshot tells whether the name still holds another type.
      for (const cursor of cursors) this.end(cursor, says(error, /^WRONGTYPE/) ? new Gap() : error);
    }
  }

  private merge(cursors: Cursor[]): void {
    const latest = new Map<string, Cursor>();
    for (const cursor of cursors) {
      if (!this.cursors.has(cursor)) continue;
      const twin = latest.get(cursor.name);
      if (twin?.id === cursor.id && twin.epoch === cursor.epoch) {
        for (const subscription of subscribersOf(cursor)) this.attach(subscription, twin);
        this.cursors.delete(cursor);
      } else {
        latest.set(cursor.name, cursor);
      }
    }
  }

  private end(cursor: Cursor, reason: unknown): void {
    for (const subscription of subscribersOf(cursor)) {
      this.unfollow(subscription);
      subscription.end(reason);
    }
  }
}

const subscribersOf = ({ subscriptions }: Cursor): Subscription[] =>
  [...subscriptions.values()].flatMap((ofOneSet) => [...ofOneSet]);
