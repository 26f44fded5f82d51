package expset;

import static expset.Servers.HOST;
import static expset.Servers.TTL;
import static expset.Servers.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.TimeoutOptions;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPool;

/** The helpers, where the conformance cases do not reach. */
@Timeout(60)
@SuppressWarnings("deprecation") // JedisPool is in every version.
class HelpersTest {
  private final int port = Servers.shared().port();
  private final String key = Servers.newKey();
  private final JedisPool pool = new JedisPool(URI.create("redis://" + HOST + ":" + port), 30_000);
  private final Expset sets = JedisExpset.create(pool);
  private final LeaseOptions patient = new LeaseOptions().waitUpTo(Expset.FOREVER);

  @AfterEach
  void disconnect() {
    sets.close();
    pool.close();
  }

  @Test
  void aWatchGivesBytesAndReasonsAndOutlivesItsListenersFailure() throws InterruptedException {
    String bytes = Text.of(new byte[] {0, (byte) 0xFF, '\r', '\n'});
    var changes = new LinkedBlockingQueue<Change>();
    WatchListener failing =
        change -> {
          changes.add(change);
          throw new IllegalStateException("a listener's own failure");
        };
    try (Watch watch = sets.watch(key + bytes, failing)) {
      sets.hold(key + bytes, bytes, TTL, new HoldOptions().value(bytes)).close();
      Change joined = changes.take();
      assertEquals(
          List.of(Change.Kind.JOINED, bytes, bytes),
          List.of(joined.kind(), joined.member(), joined.value().orElseThrow()));
      assertEquals(Optional.of(Change.Reason.REMOVED), changes.take().reason());
      assertEquals(Map.of(), watch.members());
    }
  }

  @Test
  void aListenerThatIsFarBehindGetsTheNetEffect() throws Exception {
    var unblock = new CompletableFuture<Void>();
    var told = new AtomicInteger();
    Map<String, Duration> crowd =
        IntStream.range(0, 1_000).boxed().collect(Collectors.toMap(i -> "u" + i, i -> TTL));
    try (Watch watch =
        sets.watch(
            key,
            change -> {
              unblock.join();
              told.incrementAndGet();
            })) {
      for (int round = 0; round < 12; round++) {
        sets.madd(key, crowd);
        sets.rem(key, crowd.keySet().toArray(String[]::new));
        // Its snapshot comes after all that, through the same inbox.
        sets.watch(key + ":other", change -> {}).close();
      }
      sets.add(key, "last", TTL);
      unblock.complete(null);
      eventually(() -> watch.members().keySet().equals(Set.of("last")));
      assertTrue(told.get() < 12_000, told + " changes");
    }
  }

  @Test
  void aListenerCanUseTheHelpers() throws Exception {
    var inner = new CompletableFuture<Map<String, Optional<String>>>();
    WatchListener watchesToo =
        change -> {
          try (Watch again = sets.watch(key, other -> {})) {
            inner.complete(again.members());
          } catch (InterruptedException interrupted) {
            inner.completeExceptionally(interrupted);
          }
        };
    try (Watch watch = sets.watchAsync(key, watchesToo).get()) {
      sets.add(key, "alice", TTL);
      assertEquals(Map.of("alice", Optional.empty()), inner.get());
    }
  }

  @Test
  void futuresGiveWhatTheBlockingFormsDo() throws Exception {
    Lease first = sets.semaphoreAsync(key, 1, TTL, new LeaseOptions()).get();
    assertEquals(Optional.empty(), sets.trySemaphoreAsync(key, 1, TTL, new LeaseOptions()).get());
    assertEquals(
        Optional.empty(), sets.tryLockAsync(key, first.member(), TTL, new LeaseOptions()).get());
    var refused = sets.lockAsync(key, first.member(), TTL, new LeaseOptions());
    assertInstanceOf(
        HoldRefusedException.class,
        assertThrows(ExecutionException.class, refused::get).getCause());
    first.setValueAsync("busy").get();
    assertEquals(Optional.of("busy"), sets.get(key, first.member()));

    // What follows a future may block on the package.
    var second = sets.semaphoreAsync(key, 1, TTL, patient).thenAccept(Lease::close);
    first.closeAsync().get();
    second.get();
    assertEquals(0, sets.card(key));

    var budgets = List.of(Budget.weight(key, 8, new Limit(10, TTL)));
    assertTrue(
        sets.reserveAsync(budgets, new ReserveOptions())
            .thenCompose(call -> call.settleAsync(Map.of(key, 3L)))
            .get());
    assertEquals(3, sets.sum(key).intValue());
  }

  @Test
  void aCancelledFutureLeavesNothingWheneverItIsCancelled() throws Exception {
    sets.add(key, "taken", TTL);
    var waiting = sets.lockAsync(key, "taken", TTL, patient);
    eventually(() -> sets.waiters(key).size() == 1);
    waiting.cancel(false);
    eventually(() -> sets.waiters(key).isEmpty());

    for (int i = 0; i < 300; i++) {
      var racing = sets.lockAsync(key, "job-" + i, TTL, patient);
      LockSupport.parkNanos(i * 1_000L);
      if (!racing.cancel(false)) {
        racing.get().close();
      }
    }
    eventually(() -> sets.card(key) == 1);
  }

  @Test
  void closingReleasesTheHoldsAndEndsTheWaits() throws Exception {
    Lease lease = sets.lock(key, "job", TTL);
    var lost = new CompletableFuture<HoldLostException>();
    lease.onLost(lost::complete);
    var waiting = sets.lockAsync(key, "job", TTL, patient);
    eventually(() -> sets.waiters(key).size() == 1);
    sets.close();

    assertFalse(lease.isHeld());
    assertTrue(lost.get().getMessage().contains("closed"));
    assertTrue(
        assertThrows(ExecutionException.class, waiting::get).getMessage().contains("closed"));
    assertThrows(HoldLostException.class, lease::close);
    assertThrows(ExpsetException.class, () -> sets.lock(key, "job", TTL));
    try (Jedis jedis = pool.getResource()) {
      eventually(() -> !jedis.exists(key));
    }
  }

  @Test
  void badInputChangesNothing() {
    var backwards = new LeaseOptions().atLeast(TTL).atMost(Duration.ofSeconds(1));
    assertThrows(IllegalArgumentException.class, () -> sets.hold(key, "a", Duration.ZERO));
    assertThrows(IllegalArgumentException.class, () -> sets.lock(key, "a", Expset.FOREVER));
    assertThrows(IllegalArgumentException.class, () -> sets.lock(key, "a", TTL, backwards));
    assertThrows(IllegalArgumentException.class, () -> sets.lock(key, "cut \uD83D", TTL, patient));
    assertThrows(IllegalArgumentException.class, () -> sets.watch("cut \uD83D", change -> {}));
    assertThrows(
        IllegalArgumentException.class,
        () -> sets.hold(key, "a", TTL, new HoldOptions().nx().rejoin()));
    assertThrows(
        IllegalArgumentException.class, () -> sets.mallow(List.of(), new AllowOptions(), TTL));
    assertThrows(
        IllegalArgumentException.class,
        () -> Budget.cost(key, 1, new Limit(1, TTL)).named("a\r\nb"));
    assertThrows(NullPointerException.class, () -> sets.add(key, null, TTL));
    assertTrue(
        assertThrows(ExpsetException.class, () -> sets.add(key, "a", Duration.ofMillis(-500)))
            .getMessage()
            .contains("invalid ttl '-0.5'"));
    assertTrue(
        assertThrows(
                ExpsetException.class, () -> sets.lock(key, "a", Duration.ofSeconds(1_893_456_000)))
            .getMessage()
            .contains("invalid ttl"));
    assertEquals(0, sets.card(key));
  }

  @Test
  void aHoldIsTakenAndRenewedWhileTheApplicationsPoolIsFull() throws Exception {
    List<Jedis> taken = Stream.generate(pool::getResource).limit(pool.getMaxTotal()).toList();
    try (Hold hold = sets.hold(key, "alice", Duration.ofSeconds(6))) {
      Double first = taken.get(0).zscore(key, "alice");
      eventually(() -> !first.equals(taken.get(0).zscore(key, "alice")));
      assertTrue(hold.isHeld());
    } finally {
      taken.forEach(Jedis::close);
    }
  }

  @Test
  void aFixedTimeoutInLettucesOptionsDoesNotEndAWait() throws Exception {
    List<Event.Kind> events = new CopyOnWriteArrayList<>();
    sets.add(key, "job", TTL);
    try (var client = RedisClient.create();
        Expset other =
            LettuceExpset.create(
                client,
                RedisURI.create(HOST, port),
                new ExpsetOptions().observer(event -> events.add(event.kind())))) {
      client.setOptions(
          ClientOptions.builder()
              .timeoutOptions(TimeoutOptions.enabled(Duration.ofMillis(50)))
              .build());
      var waiting = other.lockAsync(key, "job", TTL, patient);
      eventually(
          () -> sets.waiters(key).stream().anyMatch(waiter -> waiter.waited().toMillis() > 500));
      events.clear();
      sets.rem(key, "job");
      waiting.get().close();
      assertEquals(List.of(Event.Kind.GRANTED), events);
    }
  }
}
