package expset.internal;

import java.time.Clock;
import java.time.Duration;

/** A time on two clocks, since the monotonic one stops while the machine is suspended. */
record Moment(long nanos, long wallMillis) {
  static final long MILLISECOND = 1_000_000;
  static final long SECOND = 1_000 * MILLISECOND;

  /** Stands for "for ever", and leaves room for sums. */
  private static final Duration LONGEST = Duration.ofDays(20_000);

  private static final long ORIGIN = System.nanoTime();

  static volatile Clock wallClock = Clock.systemUTC();

  static Moment current() {
    return new Moment(now(), wallClock.millis());
  }

  /** The monotonic clock, which starts at 0 so that its times can be compared. */
  static long now() {
    return System.nanoTime() - ORIGIN;
  }

  static long nanos(Duration time) {
    return (time.compareTo(LONGEST) > 0 ? LONGEST : time).toNanos();
  }

  /** The time since then, by the clock that has gone further. */
  long age() {
    return Math.max(now() - nanos, (wallClock.millis() - wallMillis - 1) * MILLISECOND);
  }

  Moment plusMillis(long millis) {
    return new Moment(nanos + millis * MILLISECOND, wallMillis + millis);
  }
}
