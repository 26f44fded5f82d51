// The one timer for all holds. Those that are due together are woken together, so that their
// renewals go out in one write.
import { now } from "../time.js";

/** Lets replies in between batches, which keeps garbage collection cheap. */
const BATCH = 500;
/** Timers do not count the time for which the machine is suspended. */
const LONGEST_SLEEP_MS = 1000;

export interface Renewable {
  /** The renewer's own note of when to wake it. */
  due: number;
  wake(time: number): void;
}

export class Renewer {
  private readonly buckets = new Map<number, Set<Renewable>>();
  private timer: NodeJS.Timeout | undefined;
  private timerAt = Infinity;

  /** `due` is by `now()`, and replaces the hold's earlier time. */
  add(hold: Renewable, due: number): void {
    this.take(hold);
    hold.due = due;
    if (!this.buckets.get(due)?.add(hold)) this.buckets.set(due, new Set([hold]));
    if (due < this.timerAt) this.sleepUntil(due);
  }

  remove(hold: Renewable): void {
    this.take(hold);
    if (this.buckets.size > 0) return;
    clearTimeout(this.timer);
    this.timerAt = Infinity;
  }

  private take(hold: Renewable): void {
    const bucket = this.buckets.get(hold.due);
    if (bucket?.delete(hold) && bucket.size === 0) this.buckets.delete(hold.due);
  }

  private sleepUntil(time: number): void {
    clearTimeout(this.timer);
    const ms = Math.min(Math.max(Math.ceil(time - now()), 0), LONGEST_SLEEP_MS);
    this.timerAt = time;
    this.timer = setTimeout(() => this.run(), ms);
  }

  private run(): void {
    const time = now();
    const batch: Renewable[] = [];
    let next = Infinity;
    for (const [due, bucket] of this.buckets) {
      for (const hold of due <= time ? bucket : []) {
        if (batch.length === BATCH) break;
        batch.push(hold);
        this.take(hold);
      }
      if (bucket.size > 0) next = Math.min(next, due);
    }
    this.timerAt = Infinity;
    if (next < Infinity) this.sleepUntil(next);
    for (const hold of batch) hold.wake(time);
  }
}
