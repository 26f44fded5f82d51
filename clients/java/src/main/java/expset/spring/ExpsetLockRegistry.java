package expset.spring;

import expset.Expset;
import expset.LeaseOptions;
import expset.locks.ExpsetLock;
import java.time.Duration;
import java.util.function.Consumer;
import org.springframework.integration.support.locks.LockRegistry;
import org.springframework.util.Assert;

/** Spring Integration's locks, as the members of one set. It keeps nothing that needs expiring. */
@SuppressWarnings({"rawtypes", "unchecked"}) // A type argument would fail on Spring Integration 6.
public final class ExpsetLockRegistry implements LockRegistry {
  private final Expset sets;
  private final String key;
  private final Duration ttl;
  private final Consumer<LeaseOptions> customizer;

  /** Its locks are members of the set {@code key}. */
  public ExpsetLockRegistry(Expset sets, String key) {
    this(sets, key, ExpsetLock.DEFAULT_TTL, options -> {});
  }

  /** The same, with each {@link ExpsetLock}'s ttl and options. */
  public ExpsetLockRegistry(
      Expset sets, String key, Duration ttl, Consumer<LeaseOptions> customizer) {
    this.sets = sets;
    this.key = key;
    this.ttl = ttl;
    this.customizer = customizer;
  }

  /** Takes only a string, since another object's text may differ from process to process. */
  @Override
  public ExpsetLock obtain(Object name) {
    Assert.isInstanceOf(String.class, name, "a lock's name must be a String");
    return new ExpsetLock(sets, key, (String) name, ttl, customizer);
  }
}
