package expset.locks;

import static expset.Servers.TTL;
import static expset.Servers.eventually;
import static java.util.concurrent.TimeUnit.DAYS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import expset.Expset;
import expset.ExpsetOptions;
import expset.HoldLostException;
import expset.LettuceExpset;
import expset.Servers;
import expset.UnavailableException;
import expset.junit.ExpsetServer;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ExpsetLockTest {
  private static final RedisClient CLIENT = RedisClient.create();
  private static final RedisURI URI = RedisURI.create(ExpsetServer.shared().url());
  private static final Expset SETS = LettuceExpset.create(CLIENT, URI);

  private final String key = Servers.newKey();
  private final ExpsetLock lock = new ExpsetLock(SETS, key, "job");

  private static final class OtherThread<T> extends FutureTask<T> {
    final Thread thread = new Thread(this);

    OtherThread(Callable<T> work) {
      super(work);
      thread.start();
    }
  }

  @AfterAll
  static void close() {
    SETS.close();
    CLIENT.shutdown();
  }

  @Test
  void aThreadReentersThroughAnyObjectAndKeepsItsToken() throws Exception {
    var same = new ExpsetLock(SETS, key, "job");
    lock.lock();
    long token = lock.token();
    same.lock();
    same.lockInterruptibly();
    assertThat(same.tryLock() && same.tryLock(0, DAYS)).isTrue();
    for (int count = 5; count > 0; count--) {
      assertThat(lock.getHoldCount()).isEqualTo(count);
      assertThat(same.token()).isEqualTo(token);
      assertThat(SETS.holders(key, "job")).hasSize(1);
      same.unlock();
    }
    assertThat(SETS.card(key)).isZero();
    assertThat(lock.isHeldByCurrentThread()).isFalse();
    assertThatThrownBy(lock::unlock).isInstanceOf(IllegalMonitorStateException.class);
  }

  @Test
  void anotherThreadNeitherGetsItNorUnlocksIt() throws Exception {
    lock.lock();
    assertThat(new OtherThread<>(lock::tryLock).get()).isFalse();
    assertThat(new OtherThread<>(() -> lock.tryLock(20, MILLISECONDS)).get()).isFalse();
    assertThat(new OtherThread<>(() -> lock.tryLock(-1, DAYS)).get()).isFalse();
    assertThat(new OtherThread<>(lock::isHeldByCurrentThread).get()).isFalse();
    assertThatThrownBy(new OtherThread<>(lock::token)::get)
        .hasCauseInstanceOf(IllegalMonitorStateException.class);
    assertThatThrownBy(CompletableFuture.runAsync(lock::unlock)::get)
        .hasCauseInstanceOf(IllegalMonitorStateException.class);
    assertThat(lock.isHeldByCurrentThread()).isTrue();
    lock.unlock();
  }

  @Test
  void anotherExpsetIsAnotherOwner() {
    lock.lock();
    try (Expset other = LettuceExpset.create(CLIENT, URI)) {
      assertThat(new ExpsetLock(other, key, "job").tryLock()).isFalse();
    }
    lock.unlock();
  }

  @Test
  void contendersTakeTurnsWithRisingTokens() throws Exception {
    var tokens = new ArrayList<Long>();
    var threads = new ArrayList<OtherThread<?>>();
    for (int i = 0; i < 8; i++) {
      threads.add(
          new OtherThread<>(
              () -> {
                for (int turn = 0; turn < 10; turn++) {
                  lock.lock();
                  tokens.add(lock.token());
                  lock.unlock();
                }
                return null;
              }));
    }
    for (OtherThread<?> thread : threads) {
      thread.get();
    }
    assertThat(tokens).hasSize(80).isSorted().doesNotHaveDuplicates();
  }

  @Test
  void anInterruptedLockKeepsItsPlaceAndItsFlag() throws Exception {
    lock.lock();
    var first =
        new OtherThread<>(
            () -> {
              lock.lock();
              long token = tokenAndUnlock();
              assertThat(Thread.interrupted()).isTrue();
              return token;
            });
    awaitWaiters(1);
    var second = new OtherThread<>(() -> lock.tryLock(Long.MAX_VALUE, DAYS) ? tokenAndUnlock() : 0);
    awaitWaiters(2);
    first.thread.interrupt();
    lock.unlock();
    assertThat(first.get()).isLessThan(second.get());
  }

  @Test
  void anInterruptEndsTheOtherWaitsAndLeavesNothing() throws Exception {
    lock.lock();
    var waits =
        List.of(
            new OtherThread<>(() -> lock.tryLock(1, DAYS)),
            new OtherThread<>(
                () -> {
                  lock.lockInterruptibly();
                  return true;
                }));
    awaitWaiters(2);
    for (var wait : waits) {
      wait.thread.interrupt();
      assertThatThrownBy(wait::get).hasCauseInstanceOf(InterruptedException.class);
    }
    awaitWaiters(0);

    Thread.currentThread().interrupt();
    assertThatThrownBy(lock::lockInterruptibly).isInstanceOf(InterruptedException.class);
    Thread.currentThread().interrupt();
    lock.unlock();
    assertThat(lock.tryLock()).isTrue();
    lock.unlock();
    assertThat(Thread.interrupted()).isTrue();
    assertThat(SETS.card(key)).isZero();
  }

  @Test
  void lockWaitsAgainWhenAnOperatorEndsItsWait() throws Exception {
    lock.lock();
    var waiter =
        new OtherThread<>(
            () -> {
              lock.lock();
              return tokenAndUnlock();
            });
    awaitWaiters(1);
    SETS.release(key, "job", SETS.waiters(key).get(0).holder().orElseThrow());
    awaitWaiters(1);
    assertThat(tokenAndUnlock()).isLessThan(waiter.get());
  }

  @Test
  void aLostLeaseIsReportedAndCanBeTakenAnewOnceUnlocked() {
    var brief = new ExpsetLock(SETS, key, "job", Duration.ofSeconds(3), options -> {});
    var lost = new CompletableFuture<HoldLostException>();
    brief.lock();
    long earlier = brief.token();
    brief.lock();
    brief.onLost(lost::complete);
    SETS.rem(key, "job");

    assertThat(lost.join()).hasMessageContaining(key);
    assertThat(brief.isHeldByCurrentThread()).isFalse();
    assertThatThrownBy(brief::lock).isInstanceOf(HoldLostException.class);
    assertThatThrownBy(brief::tryLock).isInstanceOf(HoldLostException.class);
    brief.unlock();
    assertThatThrownBy(brief::unlock).isInstanceOf(HoldLostException.class);
    lock.lock();
    assertThat(tokenAndUnlock()).isGreaterThan(earlier);
  }

  @Test
  void theTtlAndOptionsReachTheServer() {
    var labelled = new ExpsetLock(SETS, key, "job", TTL, options -> options.value("web-1"));
    labelled.lock();
    assertThat(SETS.get(key, "job")).contains("web-1");
    assertThat(SETS.ttl(key, "job").orElseThrow()).isGreaterThan(ExpsetLock.DEFAULT_TTL);
    labelled.unlock();
  }

  @Test
  void anOutageIsNotARefusal() {
    ExpsetServer gone = ExpsetServer.start();
    gone.close();
    var options = new ExpsetOptions().timeout(Duration.ofMillis(50));
    try (Expset sets = LettuceExpset.create(CLIENT, RedisURI.create(gone.url()), options)) {
      var unreachable = new ExpsetLock(sets, key, "job");
      assertThatThrownBy(unreachable::lock).isInstanceOf(UnavailableException.class);
      assertThatThrownBy(unreachable::tryLock).isInstanceOf(UnavailableException.class);
      assertThat(unreachable.getHoldCount()).isZero();
    }
  }

  @Test
  void nothingIsKeptOfALockThatNobodyHolds() throws Exception {
    lock.lock();
    WeakReference<String> name = useOnce(Servers.newKey());
    eventually(
        () -> {
          System.gc();
          return name.get() == null;
        });
    lock.unlock();
  }

  private WeakReference<String> useOnce(String name) {
    var once = new ExpsetLock(SETS, key, name);
    once.lock();
    once.unlock();
    return new WeakReference<>(name);
  }

  private long tokenAndUnlock() {
    long token = lock.token();
    lock.unlock();
    return token;
  }

  private void awaitWaiters(int count) throws Exception {
    eventually(() -> SETS.waiters(key).size() == count);
  }
}
