package expset;

import expset.internal.Charge;
import expset.internal.Holding;
import expset.internal.Library;
import expset.internal.Session;
import expset.internal.Terms;
import expset.internal.Watching;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * Sets whose members each have a lifetime. Make one for the application with {@link JedisExpset},
 * {@link LettuceExpset} or {@link SpringExpset}, and share it among threads.
 *
 * <p>A helper that cannot reach the server throws {@link UnavailableException}. Interrupting its
 * thread, or ending the future of its {@code Async} form, cancels it and undoes whatever it got.
 */
public final class Expset extends Commands implements AutoCloseable {
  /** A ttl or a wait that never ends. */
  public static final Duration FOREVER = ChronoUnit.FOREVER.getDuration();

  /** The deadline of a member that never expires. */
  public static final Instant NEVER = Instant.MAX;

  private final Duration reserveTimeout;

  Expset(Library library, ExpsetOptions options) {
    super(
        new Session(library, options.observer),
        Objects.requireNonNullElse(options.timeout, Duration.ofSeconds(10)));
    reserveTimeout = Objects.requireNonNullElse(options.timeout, Duration.ofSeconds(5));
  }

  /** Keeps a member alive until the hold is closed. Several holds can share a member. */
  public Hold hold(String key, String member, Duration ttl) throws InterruptedException {
    return hold(key, member, ttl, new HoldOptions());
  }

  /** The same. It throws {@link HoldRefusedException} if {@code nx} or {@code maxCard} refuses. */
  public Hold hold(String key, String member, Duration ttl, HoldOptions options)
      throws InterruptedException {
    return new Hold(take(options.terms(key, member, ttl, timeout)));
  }

  public CompletableFuture<Hold> holdAsync(
      String key, String member, Duration ttl, HoldOptions options) {
    Terms terms = options.terms(key, member, ttl, timeout);
    return session.enter(terms).future(holding -> new Hold(granted(holding, terms)));
  }

  /**
   * Takes a lock until the lease is closed, or throws {@link HoldRefusedException}. Not reentrant.
   */
  public Lease lock(String key, String name, Duration ttl) throws InterruptedException {
    return lock(key, name, ttl, new LeaseOptions());
  }

  public Lease lock(String key, String name, Duration ttl, LeaseOptions options)
      throws InterruptedException {
    return new Lease(take(options.terms(key, name, null, ttl, timeout)));
  }

  public CompletableFuture<Lease> lockAsync(
      String key, String name, Duration ttl, LeaseOptions options) {
    return leaseAsync(options.terms(key, name, null, ttl, timeout));
  }

  /** Like {@link #lock}, but a refusal is an empty result. */
  public Optional<Lease> tryLock(String key, String name, Duration ttl)
      throws InterruptedException {
    return tryLock(key, name, ttl, new LeaseOptions());
  }

  public Optional<Lease> tryLock(String key, String name, Duration ttl, LeaseOptions options)
      throws InterruptedException {
    return ifGranted(attempt(options.terms(key, name, null, ttl, timeout)));
  }

  public CompletableFuture<Optional<Lease>> tryLockAsync(
      String key, String name, Duration ttl, LeaseOptions options) {
    return session.enter(options.terms(key, name, null, ttl, timeout)).future(Expset::ifGranted);
  }

  /** Takes one of the slots until the lease is closed, or throws {@link HoldRefusedException}. */
  public Lease semaphore(String key, long slots, Duration ttl) throws InterruptedException {
    return semaphore(key, slots, ttl, new LeaseOptions());
  }

  public Lease semaphore(String key, long slots, Duration ttl, LeaseOptions options)
      throws InterruptedException {
    return new Lease(take(options.terms(key, null, slots, ttl, timeout)));
  }

  public CompletableFuture<Lease> semaphoreAsync(
      String key, long slots, Duration ttl, LeaseOptions options) {
    return leaseAsync(options.terms(key, null, slots, ttl, timeout));
  }

  /** Like {@link #semaphore}, but a refusal is an empty result. */
  public Optional<Lease> trySemaphore(String key, long slots, Duration ttl)
      throws InterruptedException {
    return trySemaphore(key, slots, ttl, new LeaseOptions());
  }

  public Optional<Lease> trySemaphore(String key, long slots, Duration ttl, LeaseOptions options)
      throws InterruptedException {
    return ifGranted(attempt(options.terms(key, null, slots, ttl, timeout)));
  }

  public CompletableFuture<Optional<Lease>> trySemaphoreAsync(
      String key, long slots, Duration ttl, LeaseOptions options) {
    return session.enter(options.terms(key, null, slots, ttl, timeout)).future(Expset::ifGranted);
  }

  /** Charges all the budgets or none. A refusal is a result, not an exception. */
  public Reservation reserve(Budget... budgets) throws InterruptedException {
    return reserve(List.of(budgets), new ReserveOptions());
  }

  /** The same, but it waits its turn for up to {@code wait}. */
  public Reservation reserve(List<Budget> budgets, Duration wait) throws InterruptedException {
    return reserve(budgets, new ReserveOptions().waitUpTo(wait));
  }

  public Reservation reserve(List<Budget> budgets, ReserveOptions options)
      throws InterruptedException {
    checkInterrupt();
    Charge charge = charge(budgets, options);
    return new Reservation(charge, charge.await());
  }

  public CompletableFuture<Reservation> reserveAsync(List<Budget> budgets, ReserveOptions options) {
    Charge charge = charge(budgets, options);
    return charge.future(verdict -> new Reservation(charge, verdict));
  }

  /** Takes a snapshot of a set, and then tells the listener of each change. */
  public Watch watch(String key, WatchListener listener) throws InterruptedException {
    return watch(key, listener, timeout);
  }

  /** The same, with how long it tries to reach the server for the first snapshot. */
  public Watch watch(String key, WatchListener listener, Duration limit)
      throws InterruptedException {
    checkInterrupt();
    Watching watching = session.watch(key, listener, Options.positive("timeout", limit));
    return new Watch(watching.begin(watching.await()));
  }

  public CompletableFuture<Watch> watchAsync(String key, WatchListener listener) {
    Watching watching = session.watch(key, listener, timeout);
    return watching.future(members -> new Watch(watching.begin(members)));
  }

  /**
   * Releases the open holds, which are then lost, and ends waits and watches. The client stays
   * open.
   */
  @Override
  public void close() {
    session.close();
  }

  private Charge charge(List<Budget> budgets, ReserveOptions options) {
    Duration limit = Objects.requireNonNullElse(options.timeout, reserveTimeout);
    return session.reserve(budgets, options.wait, limit, options.whenDown);
  }

  private Holding attempt(Terms terms) throws InterruptedException {
    checkInterrupt();
    return session.enter(terms).await();
  }

  private Holding take(Terms terms) throws InterruptedException {
    return granted(attempt(terms), terms);
  }

  private CompletableFuture<Lease> leaseAsync(Terms terms) {
    return session.enter(terms).future(holding -> new Lease(granted(holding, terms)));
  }

  private static Holding granted(Holding holding, Terms terms) {
    if (holding == null) {
      throw new HoldRefusedException(terms);
    }
    return holding;
  }

  private static Optional<Lease> ifGranted(Holding holding) {
    return Optional.ofNullable(holding).map(Lease::new);
  }

  private static void checkInterrupt() throws InterruptedException {
    if (Thread.interrupted()) {
      throw new InterruptedException();
    }
  }
}
