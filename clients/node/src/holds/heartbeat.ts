// Wakes the holds that are due at about the same time together, so that their renewals are one batch.
import { timerDelay } from "../time.js";

/** The replies to one batch come in before the next is made, which keeps garbage collection cheap. */
const BATCH = 250;

export interface Sleeper {
  /** The heartbeat's own note of when it is to wake. */
  beat: Beat | undefined;
  wake(now: number): void;
}

export interface Beat {
  at: number;
  /** Those that have moved to another beat stay in the list, and are skipped. */
  sleepers: Sleeper[];
  count: number;
  timer?: NodeJS.Timeout;
}

export class Heartbeat {
  private readonly beats = new Map<number, Beat>();

  /** `at` is a whole ms by `performance.now()`. It replaces the sleeper's earlier time. */
  add(sleeper: Sleeper, at: number): void {
    if (sleeper.beat?.at === at) return;
    this.remove(sleeper);
    let beat = this.beats.get(at);
    if (!beat) {
      this.beats.set(at, (beat = { at, sleepers: [], count: 0 }));
      this.schedule(beat);
    }
    beat.sleepers.push(sleeper);
    beat.count++;
    sleeper.beat = beat;
  }

  remove(sleeper: Sleeper): void {
    const { beat } = sleeper;
    sleeper.beat = undefined;
    if (!beat || --beat.count > 0) return;
    clearTimeout(beat.timer);
    this.beats.delete(beat.at);
  }

  private schedule(beat: Beat): void {
    beat.timer = setTimeout(() => this.run(beat), timerDelay(beat.at - performance.now()));
  }

  private run(beat: Beat): void {
    const now = performance.now();
    for (const sleeper of beat.sleepers.splice(-BATCH)) {
      if (sleeper.beat !== beat) continue;
      this.remove(sleeper);
      sleeper.wake(now);
    }
    if (beat.count > 0) this.schedule(beat);
  }
}
