package expset.shedlock;

import static org.assertj.core.api.Assertions.assertThat;

import expset.Expset;
import expset.LettuceExpset;
import expset.junit.ExpsetExtension;
import expset.junit.ExpsetServer;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import java.time.Duration;
import net.javacrumbs.shedlock.core.DefaultLockingTaskExecutor;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.test.support.AbstractExtensibleLockProviderIntegrationTest;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.DisabledIfSystemProperty;
import org.junit.jupiter.api.extension.ExtendWith;

/** ShedLock's own test kit, and what it leaves out. */
@Timeout(120)
@ExtendWith(ExpsetExtension.class)
@DisabledIfSystemProperty(
    named = "oldest",
    matches = "true",
    disabledReason = "the kit sleeps for seconds, and ShedLock's version is the same")
class ExpsetLockProviderTest extends AbstractExtensibleLockProviderIntegrationTest {
  private static final String KEY = "jobs";
  private static final RedisClient CLIENT = RedisClient.create();
  private static final Expset SETS =
      LettuceExpset.create(CLIENT, RedisURI.create(ExpsetServer.shared().url()));

  @AfterAll
  static void close() {
    SETS.close();
    CLIENT.shutdown();
  }

  @Override
  protected ExtensibleLockProvider getLockProvider() {
    return new ExpsetLockProvider(SETS, KEY);
  }

  @Override
  protected void assertUnlocked(String name) {
    assertThat(SETS.holders(KEY, name)).isEmpty();
  }

  @Override
  protected void assertLocked(String name) {
    assertThat(SETS.holders(KEY, name)).hasSize(1);
  }

  @Test
  void aJobThatOverranLeavesTheNextOwnersLockAlone() {
    var minute = Duration.ofMinutes(1);
    for (Duration atLeast : new Duration[] {Duration.ZERO, minute}) {
      String name = "overran " + atLeast;
      SimpleLock late = getLockProvider().lock(lockConfig(name, minute, atLeast)).orElseThrow();
      SETS.rem(KEY, name);
      assertThat(getLockProvider().lock(lockConfig(name))).isPresent();
      late.unlock();
      assertLocked(name);
      assertThat(SETS.ttl(KEY, name).orElseThrow()).isGreaterThan(minute);
    }
  }

  @Test
  void anInterruptedJobUnlocks() {
    Runnable job = Thread.currentThread()::interrupt;
    new DefaultLockingTaskExecutor(getLockProvider()).executeWithLock(job, lockConfig("cancelled"));
    assertThat(Thread.interrupted()).isTrue();
    assertUnlocked("cancelled");
  }
}
