package expset;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisURI;
import io.lettuce.core.protocol.ProtocolVersion;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import redis.clients.jedis.Connection;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisProtocol;

/**
 * What the shared conformance cases do not reach. It needs the server that scripts/client-java.sh
 * starts.
 */
@ParameterizedClass
@ValueSource(
    strings = {"jedis RESP2", "jedis RESP3", "lettuce RESP2", "lettuce RESP3", "spring jedis"})
@Timeout(60)
class ExpsetTest {
  private static final String HOST = "127.0.0.1";
  private static final int PORT =
      Integer.parseInt(
          Objects.requireNonNull(System.getenv("REDIS_PORT"), "run scripts/client-java.sh check"));
  private static final Duration TTL = Duration.ofMinutes(10);

  @Parameter String flavour;
  private final String key = "room:" + UUID.randomUUID();
  private AutoCloseable library;
  private Expset sets;

  @BeforeEach
  void connect() {
    String[] words = flavour.split(" ");
    if (words[0].equals("jedis")) {
      var config =
          DefaultJedisClientConfig.builder().protocol(RedisProtocol.valueOf(words[1])).build();
      var client = RedisClient.builder().hostAndPort(HOST, PORT).clientConfig(config).build();
      library = client;
      sets = JedisExpset.create(client);
    } else if (words[0].equals("lettuce")) {
      var client = io.lettuce.core.RedisClient.create();
      client.setOptions(
          ClientOptions.builder().protocolVersion(ProtocolVersion.valueOf(words[1])).build());
      library = client;
      sets = LettuceExpset.create(client, RedisURI.create(HOST, PORT));
    } else {
      var factory = new JedisConnectionFactory(new RedisStandaloneConfiguration(HOST, PORT));
      factory.afterPropertiesSet();
      library = factory::destroy;
      sets = SpringExpset.create(factory);
    }
  }

  @AfterEach
  void disconnect() throws Exception {
    sets.close();
    library.close();
  }

  @Test
  void tablesReadTheSameInBothProtocols() {
    Instant deadline = Instant.parse("2100-01-01T00:00:00.123Z");
    sets.addAt(key, "alice", deadline, new AddOptions().value("").holder("phone"));
    sets.addAt(key, "bob", Expset.NEVER);
    var entries = List.of(new Entry("alice", Optional.of("")), new Entry("bob", Optional.empty()));

    assertEquals(entries, sets.entries(key, new Listing()));
    assertEquals(
        List.of(
            new Timed<>("alice", deadline, Optional.of("")),
            new Timed<>("bob", Expset.NEVER, Optional.empty())),
        sets.entriesWithTime(key, new Listing()));
    assertEquals(
        List.of(new Timed<>("phone", deadline, Optional.empty())),
        sets.holdersWithTime(key, "alice"));
    assertEquals(Expset.FOREVER, sets.holdersWithTtl(key, "bob").get(0).time());
    assertEquals(Set.copyOf(entries), Set.copyOf(sets.randEntries(key, 2)));
    assertEquals(
        Set.copyOf(entries),
        Set.copyOf(sets.scanEntries(key, Page.START, new ScanOptions().count(100)).items()));
    assertEquals(1, sets.info(key).orElseThrow().persistent());
    assertEquals("preview", sets.infoIfAdopted(key, "ms DEADLINE").orElseThrow().source());
    assertEquals(entries, sets.popEntries(key, 2));
    assertEquals(List.of(), sets.entries(key, new Listing()));
    assertEquals(Optional.empty(), sets.info(key));
    assertTrue(sets.help().stream().anyMatch(line -> line.contains("MALLOW")));
  }

  @Test
  void displacingNamesTheMemberThatWent() {
    var one = new AddOptions().maxCard(1);
    assertEquals(Optional.empty(), sets.addAtDisplacing(key, "a", Instant.now().plus(TTL), one));
    assertEquals(Optional.of("a"), sets.addDisplacing(key, "b", TTL, one.trim()));
    sets.touch(key + ":seen", "a", TTL);
    assertEquals(Optional.of("a"), sets.touchDisplacing(key + ":seen", "b", TTL, one));
  }

  @Test
  void aWatchGivesBytesAndReasonsAndOutlivesItsListenersFailure() throws InterruptedException {
    String bytes = Text.of(new byte[] {0, (byte) 0xFF, '\r', '\n'});
    var changes = new LinkedBlockingQueue<Change>();
    try (Watch watch =
        sets.watch(
            key,
            change -> {
              changes.add(change);
              throw new IllegalStateException("a listener's own failure");
            })) {
      sets.hold(key, bytes, TTL, new HoldOptions().value(bytes)).close();
      Change joined = changes.take();
      assertEquals(
          List.of(Change.Kind.JOINED, bytes, bytes),
          List.of(joined.kind(), joined.member(), joined.value().orElseThrow()));
      assertEquals(Optional.of(Change.Reason.REMOVED), changes.take().reason());
      assertEquals(Map.of(), watch.members());
    }
  }

  @Test
  void closingReleasesTheOpenHoldsAndTellsThem() throws Exception {
    Lease lease = sets.lock(key, "job", TTL);
    var lost = new CompletableFuture<HoldLostException>();
    lease.onLost(lost::complete);
    sets.close();

    assertFalse(lease.isHeld());
    assertTrue(lost.get().getMessage().contains("closed"));
    assertThrows(HoldLostException.class, lease::close);
    assertThrows(ExpsetException.class, () -> sets.lock(key, "job", TTL));
    try (var client = RedisClient.create(HOST, PORT)) {
      while (client.exists(key)) {
        Thread.sleep(10);
      }
    }
  }

  @Test
  void closingEndsAWait() throws InterruptedException {
    sets.add(key, "job", TTL);
    var waiter =
        new FutureTask<>(
            () -> sets.lock(key, "job", TTL, new LeaseOptions().waitUpTo(Expset.FOREVER)));
    new Thread(waiter).start();
    try (var client = RedisClient.create(HOST, PORT)) {
      while (!client.info("expset").contains("expset_waiting:1")) {
        Thread.sleep(10);
      }
      sets.close();
      assertTrue(
          assertThrows(ExecutionException.class, waiter::get).getMessage().contains("closed"));
      while (!client.info("expset").contains("expset_waiting:0")) {
        Thread.sleep(10);
      }
    }
  }

  @Test
  void badInputChangesNothing() {
    assertThrows(IllegalArgumentException.class, () -> sets.hold(key, "a", Duration.ZERO));
    assertThrows(IllegalArgumentException.class, () -> sets.lock(key, "a", Expset.FOREVER));
    assertThrows(
        IllegalArgumentException.class,
        () -> sets.hold(key, "a", TTL, new HoldOptions().nx().rejoin()));
    assertThrows(NullPointerException.class, () -> sets.add(key, null, TTL));
    assertTrue(
        assertThrows(ExpsetException.class, () -> sets.add(key, "a", Duration.ofMillis(-500)))
            .getMessage()
            .contains("invalid ttl '-0.5'"));
    assertEquals(0, sets.card(key));
  }

  @Test
  void headersNameEachLimitAndNoKey() throws InterruptedException {
    var budget = Budget.cost(key, 2, new Limit(3, TTL), new Limit(100, Duration.ofHours(1)));
    assertEquals(
        Map.of(
            "RateLimit-Policy",
            "\"limit-1\";q=3;w=600, \"limit-2\";q=100;w=3600",
            "RateLimit",
            "\"limit-1\";r=1;t=600, \"limit-2\";r=98;t=3600"),
        sets.reserve(budget).headers());
    Reservation refused = sets.reserve(budget);
    assertThrows(IllegalStateException.class, () -> refused.settle(key, 1));
  }

  @Test
  void aHoldIsRenewedWhileTheApplicationsPoolIsFull() throws InterruptedException {
    assumeTrue(flavour.equals("jedis RESP3"), "it needs a pool, and takes seconds");
    var pool = ((RedisClient) library).getPool();
    List<Connection> taken = Stream.generate(pool::getResource).limit(pool.getMaxTotal()).toList();
    try (var observer = RedisClient.create(HOST, PORT);
        Hold hold = sets.hold(key, "alice", Duration.ofSeconds(6))) {
      Double first = observer.zscore(key, "alice");
      while (first.equals(observer.zscore(key, "alice"))) {
        Thread.sleep(20);
      }
      assertTrue(hold.isHeld());
    } finally {
      taken.forEach(Connection::close);
    }
  }
}
