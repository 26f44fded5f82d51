package expset.shedlock;

import expset.AddOptions;
import expset.Expset;
import expset.internal.Terms;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import net.javacrumbs.shedlock.core.AbstractSimpleLock;
import net.javacrumbs.shedlock.core.ClockProvider;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;

/**
 * ShedLock's locks, as the members of one set. As ShedLock defines it, a lock is not renewed: it
 * lasts for {@code lockAtMostFor} unless it is unlocked or extended.
 */
public final class ExpsetLockProvider implements ExtensibleLockProvider {
  private final Expset sets;
  private final String key;

  /** Its locks are members of the set {@code key}. */
  public ExpsetLockProvider(Expset sets, String key) {
    this.sets = Objects.requireNonNull(sets, "sets");
    this.key = Objects.requireNonNull(key, "key");
  }

  @Override
  public Optional<SimpleLock> lock(LockConfiguration job) {
    String holder = Terms.newHolder();
    try {
      // The form with a wait is retried, and undone if it fails, so a lost reply blocks no job.
      boolean granted =
          sets.acquire(
                  key,
                  job.getName(),
                  job.getLockAtMostFor(),
                  holder,
                  new AddOptions(),
                  Duration.ZERO)
              .isPresent();
      return granted ? Optional.of(new JobLock(job, holder)) : Optional.empty();
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
      return Optional.empty();
    }
  }

  /** Lettuce fails a command in an interrupted thread, as that of a cancelled job is. */
  private static boolean despiteInterrupt(BooleanSupplier command) {
    boolean interrupted = Thread.interrupted();
    try {
      return command.getAsBoolean();
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  private final class JobLock extends AbstractSimpleLock {
    private final String holder;

    JobLock(LockConfiguration job, String holder) {
      super(job);
      this.holder = holder;
    }

    @Override
    protected void doUnlock() {
      keepFor(Duration.between(ClockProvider.now(), lockConfiguration.getLockAtLeastUntil()));
    }

    @Override
    protected Optional<SimpleLock> doExtend(LockConfiguration job) {
      return keepFor(job.getLockAtMostFor())
          ? Optional.of(new JobLock(job, holder))
          : Optional.empty();
    }

    /** Whether it was still held. Another's lock of the same name is left alone. */
    private boolean keepFor(Duration time) {
      String name = lockConfiguration.getName();
      return despiteInterrupt(
          () ->
              time.isNegative() || time.isZero()
                  ? sets.release(key, name, holder) >= 0
                  : sets.add(key, name, time, new AddOptions().xx().holder(holder)));
    }
  }
}
