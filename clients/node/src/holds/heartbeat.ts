// Wakes the holds that are due at about the same time together, so that their renewals are one batch.
import { timerDelay } from "../time.js";

/** The replies to one batch come in before the next is made, which keeps garbage collection cheap. */
const BATCH = 250;

interface Sleeper {
  wake(): void;
}

interface Beat {
  sleepers: Set<Sleeper>;
  timer: NodeJS.Timeout;
}

export class Heartbeat {
  private readonly beats = new Map<number, Beat>();

  /** `at` is a whole ms by `performance.now()`. */
  add(sleeper: Sleeper, at: number): void {
    let beat = this.beats.get(at);
    if (!beat) {
      const timer = setTimeout(() => this.beat(at), timerDelay(at - performance.now()));
      this.beats.set(at, (beat = { sleepers: new Set(), timer }));
    }
    beat.sleepers.add(sleeper);
  }

  remove(sleeper: Sleeper, at: number): void {
    const beat = this.beats.get(at);
    if (!beat?.sleepers.delete(sleeper) || beat.sleepers.size > 0) return;
    clearTimeout(beat.timer);
    this.beats.delete(at);
  }

  private beat(at: number): void {
    const beat = this.beats.get(at)!;
    const batch: Sleeper[] = [];
    for (const sleeper of beat.sleepers) {
      beat.sleepers.delete(sleeper);
      if (batch.push(sleeper) === BATCH) break;
    }
    if (beat.sleepers.size > 0) beat.timer = setTimeout(() => this.beat(at));
    else this.beats.delete(at);
    for (const sleeper of batch) sleeper.wake();
  }
}
