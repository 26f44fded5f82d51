// One watch's changes, from one snapshot on, for as long as none can have been missed.
import { ExpsetError } from "../errors.js";
import type { Change } from "../types.js";
import type { FeedEntry, Position } from "./feed.js";

/** With this many changes untaken, the feed keeps the rest until the watch has caught up. */
const BACKLOG_LIMIT = 10_000;

/** Not a failure: the watch needs a new snapshot. */
export class Gap extends ExpsetError {
  constructor() {
    super("the feed may have missed changes, so a new snapshot is being taken");
  }
}

export class Subscription {
  /** Why no more changes will come. */
  ended: unknown;
  /** Whether the reader is reading for it. */
  active = false;
  /** Whether the feed has passed a check since the snapshot. */
  checked = false;
  private changes: Change<Buffer>[] = [];
  private wake: (() => void) | undefined;

  /** `position` is kept up to date only while it is not active. */
  constructor(
    readonly key: string,
    readonly position: Position,
  ) {}

  get isBehind(): boolean {
    return this.changes.length >= BACKLOG_LIMIT;
  }

  receive({ change }: FeedEntry): void {
    if (this.ended) return;
    if (!change) return this.end(new Gap());
    this.changes.push(change);
    this.wake?.();
  }

  end(reason: unknown): void {
    this.ended ??= reason;
    this.wake?.();
  }

  /** Waits for changes. After the last of them, it throws why it has ended. */
  async take(): Promise<Change<Buffer>[]> {
    if (this.changes.length === 0 && !this.ended) {
      await new Promise<void>((resolve) => (this.wake = resolve));
    }
    if (this.changes.length === 0) throw this.ended;
    return this.changes.splice(0);
  }
}
