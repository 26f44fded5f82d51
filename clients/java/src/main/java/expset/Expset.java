package expset;

import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Objects;
import java.util.UUID;

/**
 * Sets whose members each have a lifetime. Make one for the application with {@link JedisExpset},
 * {@link LettuceExpset} or {@link SpringExpset}, and share it among threads.
 */
public final class Expset extends Writes implements AutoCloseable {
  /** A ttl or a wait that never ends. */
  public static final Duration FOREVER = ChronoUnit.FOREVER.getDuration();

  /** The deadline of a member that never expires. */
  public static final Instant NEVER = Instant.MAX;

  Expset(Backend backend) {
    super(new Session(backend));
  }

  /** Keeps a member alive until the hold is closed. Several holds can share a member. */
  public Hold hold(String key, String member, Duration ttl) throws InterruptedException {
    return hold(key, member, ttl, new HoldOptions());
  }

  /**
   * The same, with options.
   *
   * @throws HoldRefusedException if {@code nx} or {@code maxCard} refuses it
   */
  public Hold hold(String key, String member, Duration ttl, HoldOptions options)
      throws InterruptedException {
    String holder = Objects.requireNonNullElseGet(options.holder, Expset::randomName);
    return new Admission(new Claim(session, key, member, holder, ttl)).hold(options);
  }

  /**
   * Takes a lock, and keeps it until the lease is closed. It is not reentrant.
   *
   * @throws HoldRefusedException if it is taken
   */
  public Lease lock(String key, String name, Duration ttl) throws InterruptedException {
    return lock(key, name, ttl, new LeaseOptions());
  }

  /** The same, with options. */
  public Lease lock(String key, String name, Duration ttl, LeaseOptions options)
      throws InterruptedException {
    return new Admission(new Claim(session, key, name, randomName(), ttl)).lease(null, options);
  }

  /**
   * Takes one of the slots, and keeps it until the lease is closed.
   *
   * @throws HoldRefusedException if all are taken
   */
  public Lease semaphore(String key, long slots, Duration ttl) throws InterruptedException {
    return semaphore(key, slots, ttl, new LeaseOptions());
  }

  /** The same, with options. */
  public Lease semaphore(String key, long slots, Duration ttl, LeaseOptions options)
      throws InterruptedException {
    String name = randomName();
    return new Admission(new Claim(session, key, name, name, ttl)).lease(slots, options);
  }

  /** Charges all the budgets or none. A refusal is a result, not an exception. */
  public Reservation reserve(Budget... budgets) throws InterruptedException {
    return reserve(List.of(budgets), Duration.ZERO);
  }

  /** The same, but it waits its turn for up to {@code wait}. */
  public Reservation reserve(List<Budget> budgets, Duration wait) throws InterruptedException {
    return new Charge(session, budgets).reserve(checkWait(wait));
  }

  /**
   * Takes a snapshot of a set, and then tells the listener of each change.
   *
   * @throws NoFeedException if no rule gives the key a feed
   */
  public Watch watch(String key, WatchListener listener) throws InterruptedException {
    return new Watch(session, key, null, listener).open();
  }

  /** The same, but it names the feed, in place of asking {@code EXPSET.RULE}. */
  public Watch watch(String key, String feed, WatchListener listener) throws InterruptedException {
    return new Watch(session, key, Objects.requireNonNull(feed, "feed"), listener).open();
  }

  /**
   * Releases the open holds, which are then lost, and closes the watches. The client stays open.
   */
  @Override
  public void close() {
    session.close();
  }

  static Duration checkWait(Duration wait) {
    if (wait.isNegative()) {
      throw new IllegalArgumentException("the wait is negative: " + wait);
    }
    return wait;
  }

  private static String randomName() {
    return UUID.randomUUID().toString();
  }
}
