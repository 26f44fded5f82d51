package expset;

import expset.internal.Terms;
import java.time.Duration;
import java.util.Objects;

/** The options of {@link Expset#lock} and {@link Expset#semaphore}. */
public final class LeaseOptions {
  private Duration wait = Duration.ZERO;
  private String value;
  private int replicas;
  private Duration atLeast = Duration.ZERO;
  private Duration atMost = Expset.FOREVER;
  private Duration timeout;

  /** Waits its turn for that long, which may be {@link Expset#FOREVER}. */
  public LeaseOptions waitUpTo(Duration time) {
    wait = Options.notNegative("the wait", time);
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

  /** It stays taken that long from its grant, even if it is closed or the process dies sooner. */
  public LeaseOptions atLeast(Duration time) {
    atLeast = Options.ttl("atLeast", time);
    return this;
  }

  /** It is not renewed past that long from its grant, and then counts as lost. */
  public LeaseOptions atMost(Duration time) {
    atMost = Options.positive("atMost", time);
    return this;
  }

  /** How long it tries to reach the server, apart from the wait. */
  public LeaseOptions timeout(Duration time) {
    timeout = Options.positive("timeout", time);
    return this;
  }

  /** A lock has a name, and a semaphore has slots. */
  Terms terms(String key, String name, Long slots, Duration ttl, Duration usualTimeout) {
    String holder = Terms.newHolder();
    return new Terms(
        slots == null ? "lock" : "semaphore",
        key,
        slots == null ? name : holder,
        holder,
        ttl,
        value,
        slots,
        Objects.requireNonNullElse(timeout, usualTimeout),
        new Terms.Entrance(true, wait, replicas),
        new Terms.Stay(false, Duration.ZERO, atLeast, atMost));
  }
}
