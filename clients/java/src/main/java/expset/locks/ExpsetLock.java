package expset.locks;

import expset.Expset;
import expset.HoldLostException;
import expset.Lease;
import expset.LeaseOptions;
import expset.UnavailableException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.function.Consumer;

/**
 * {@link Expset#lock} as a {@link Lock}: fair, renewed while it is held, and re-entrant for its
 * thread. Objects with the same {@code Expset}, key and name are the same lock, so there is no need
 * to keep one.
 *
 * <p>Taking it throws {@link UnavailableException} if the server cannot be reached. If its lease is
 * lost, taking it again and the last {@link #unlock} throw {@link HoldLostException}.
 */
public final class ExpsetLock implements Lock {
  /** The ttl unless another is given: how long a process that has died keeps its lock. */
  public static final Duration DEFAULT_TTL = Duration.ofSeconds(30);

  /** Only a thread that holds a lock has a map. Threads that wait do so on the server. */
  private static final ThreadLocal<Map<Identity, Ownership>> OWNED = new ThreadLocal<>();

  private final Identity identity;
  private final Duration ttl;
  private final Consumer<LeaseOptions> customizer;

  private record Identity(Expset sets, String key, String name) {}

  private static final class Ownership {
    final Lease lease;
    int count = 1;

    Ownership(Lease lease) {
      this.lease = lease;
    }
  }

  /** The lock that is the member {@code name} of the set {@code key}. */
  public ExpsetLock(Expset sets, String key, String name) {
    this(sets, key, name, DEFAULT_TTL, options -> {});
  }

  /** The same, with a ttl and options, such as {@code replicas}. Each method sets its own wait. */
  public ExpsetLock(
      Expset sets, String key, String name, Duration ttl, Consumer<LeaseOptions> customizer) {
    identity =
        new Identity(
            Objects.requireNonNull(sets, "sets"),
            Objects.requireNonNull(key, "key"),
            Objects.requireNonNull(name, "name"));
    this.ttl = Objects.requireNonNull(ttl, "ttl");
    this.customizer = Objects.requireNonNull(customizer, "customizer");
  }

  /** Waits its turn. An interrupt neither ends the wait nor costs its place, and stays set. */
  @Override
  public void lock() {
    while (!takeUninterruptibly(Expset.FOREVER)) {
      // An operator ended the wait, but a Lock may not return without the lock.
    }
  }

  @Override
  public void lockInterruptibly() throws InterruptedException {
    while (!take(Expset.FOREVER)) {
      // As in lock().
    }
  }

  /** Does not wait, and does not overtake those who do. */
  @Override
  public boolean tryLock() {
    return takeUninterruptibly(Duration.ZERO);
  }

  @Override
  public boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
    return take(Duration.ofNanos(Math.max(0, unit.toNanos(time))));
  }

  /**
   * Undoes one locking. The last releases the lease, even in an interrupted thread.
   *
   * @throws IllegalMonitorStateException if this thread has not locked it
   * @throws HoldLostException if the lease was lost. The thread may then lock it anew.
   */
  @Override
  public void unlock() {
    Ownership own = requireOwnership();
    if (--own.count > 0) {
      return;
    }
    OWNED.get().remove(identity);
    if (OWNED.get().isEmpty()) {
      OWNED.remove();
    }
    own.lease.close();
  }

  /** Not supported. */
  @Override
  public Condition newCondition() {
    throw new UnsupportedOperationException("an ExpsetLock has no conditions");
  }

  /**
   * The fencing token, which stays the same until the last {@link #unlock}.
   *
   * @throws IllegalMonitorStateException if this thread has not locked it
   */
  public long token() {
    return requireOwnership().lease.token();
  }

  /** Whether this thread has locked it, and is certain to have the lease now. It sends nothing. */
  public boolean isHeldByCurrentThread() {
    Ownership own = ownership();
    return own != null && own.lease.isHeld();
  }

  /** How often this thread has yet to unlock it, whether or not the lease is lost. */
  public int getHoldCount() {
    Ownership own = ownership();
    return own == null ? 0 : own.count;
  }

  /**
   * Calls the listener once, in the background, if the lease that this thread has now is lost.
   *
   * @throws IllegalMonitorStateException if this thread has not locked it
   */
  public void onLost(Consumer<? super HoldLostException> listener) {
    requireOwnership().lease.onLost(listener);
  }

  @Override
  public String toString() {
    return "the lock '" + identity.name + "' in '" + identity.key + "'";
  }

  private boolean take(Duration wait) throws InterruptedException {
    if (Thread.interrupted()) {
      throw new InterruptedException();
    }
    return reenter() || own(identity.sets.tryLock(identity.key, identity.name, ttl, options(wait)));
  }

  private boolean takeUninterruptibly(Duration wait) {
    try {
      return reenter()
          || own(
              identity.sets.tryLockAsync(identity.key, identity.name, ttl, options(wait)).join());
    } catch (CompletionException failed) {
      throw (RuntimeException) failed.getCause().fillInStackTrace();
    }
  }

  private LeaseOptions options(Duration wait) {
    var options = new LeaseOptions();
    customizer.accept(options);
    return options.waitUpTo(wait);
  }

  private boolean reenter() {
    Ownership own = ownership();
    if (own == null) {
      return false;
    }
    // A new lease would hide from the outer block that others may have been in.
    if (!own.lease.isHeld()) {
      throw new HoldLostException(this + " was lost: unlock it before locking it again", null);
    }
    own.count = Math.incrementExact(own.count);
    return true;
  }

  private boolean own(Optional<Lease> granted) {
    if (granted.isEmpty()) {
      return false;
    }
    if (OWNED.get() == null) {
      OWNED.set(new HashMap<>());
    }
    OWNED.get().put(identity, new Ownership(granted.get()));
    return true;
  }

  private Ownership ownership() {
    Map<Identity, Ownership> owned = OWNED.get();
    return owned == null ? null : owned.get(identity);
  }

  private Ownership requireOwnership() {
    Ownership own = ownership();
    if (own == null) {
      throw new IllegalMonitorStateException("this thread has not taken " + this);
    }
    return own;
  }
}
