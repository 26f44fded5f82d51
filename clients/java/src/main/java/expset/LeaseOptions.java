package expset;

import java.time.Duration;

/** The options of {@link Expset#lock} and {@link Expset#semaphore}. */
public final class LeaseOptions {
  Duration wait = Duration.ZERO;
  String value;
  int replicas;

  /** Waits its turn for that long, which may be {@link Expset#FOREVER}. */
  public LeaseOptions waitUpTo(Duration time) {
    wait = Expset.checkWait(time);
    return this;
  }

  /** Stores a value with the member, such as a leader's address. */
  public LeaseOptions value(String text) {
    value = text;
    return this;
  }

  /** Counts the grant only once that many replicas have it. */
  public LeaseOptions replicas(int count) {
    if (count < 0) {
      throw new IllegalArgumentException("replicas is negative: " + count);
    }
    replicas = count;
    return this;
  }
}
