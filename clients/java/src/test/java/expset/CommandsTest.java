package expset;

import static expset.Servers.HOST;
import static expset.Servers.TTL;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.protocol.ProtocolVersion;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.Function;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.RedisProtocol;

/** The typed commands, where the conformance cases do not reach. */
@Timeout(60)
@SuppressWarnings("deprecation") // JedisPool is in every version.
class CommandsTest {
  private final int port = Servers.shared().port();
  private final String key = Servers.newKey();
  private final Deque<AutoCloseable> opened = new ArrayDeque<>();
  private Expset sets;

  /** Runs commands on one connection. */
  private Function<Command<?>, Object> pinned;

  @AfterEach
  void disconnect() throws Exception {
    for (AutoCloseable each : opened) {
      each.close();
    }
  }

  @ParameterizedTest
  @CsvSource({"jedis, RESP2", "jedis, RESP3", "lettuce, RESP2", "lettuce, RESP3"})
  void repliesReadTheSameInBothProtocols(String library, String protocol) {
    connect(library, protocol);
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

    var one = new AddOptions().maxCard(1);
    assertEquals(Optional.empty(), sets.addAtDisplacing(key, "a", Instant.now().plus(TTL), one));
    assertEquals(Optional.of("a"), sets.addDisplacing(key, "b", TTL, one.trim()));
    sets.touch(key + ":seen", "a", TTL);
    assertEquals(Optional.of("a"), sets.touchDisplacing(key + ":seen", "b", TTL, one));
  }

  @ParameterizedTest
  @CsvSource({"jedis, RESP2", "jedis, RESP3", "lettuce, RESP2", "lettuce, RESP3"})
  void anInboxOnTheApplicationsOwnConnection(String library, String protocol) {
    connect(library, protocol);
    sets.acquire(key, "job", TTL, "first", new AddOptions());
    var inbox = (String) pinned.apply(Command.inbox());
    pinned.apply(Command.watchKey(key, inbox));
    assertEquals(new Message.Members(key, Map.of("job", Optional.empty())), receive(inbox));
    sets.update(key, "job", "busy");
    assertEquals(
        Optional.of("busy"),
        assertInstanceOf(Message.Changed.class, receive(inbox)).change().value());
    assertEquals(true, pinned.apply(Command.unwatchKey(key, inbox)));

    assertEquals(
        OptionalLong.empty(),
        pinned.apply(
            Command.acquireWithInbox(key, "job", TTL, "next", new AddOptions(), TTL, inbox)));
    assertEquals(Optional.of("next"), sets.waiters(key, 1).get(0).holder());
    sets.release(key, "job", "first");
    assertTrue(assertInstanceOf(Message.Acquired.class, receive(inbox)).token().isPresent());

    var budgets = List.of(Budget.cost(key + ":calls", 1, new Limit(1, TTL)));
    sets.mallow(budgets, new AllowOptions().id("first"));
    assertEquals(
        Optional.empty(),
        pinned.apply(Command.mallowWithInbox(budgets, new AllowOptions().id("next"), TTL, inbox)));
    sets.settle(key + ":calls", "first", 0);
    assertTrue(
        assertInstanceOf(Message.Allowed.class, receive(inbox)).verdict().orElseThrow().allowed());
    assertEquals(List.of(), pinned.apply(Command.receive(inbox, Duration.ZERO)));
  }

  @Test
  void commandsJoinJedisPipelinesAndTransactions() {
    try (var jedis = new Jedis(HOST, port)) {
      var pipeline = jedis.pipelined();
      var joined =
          pipeline.executeCommand(
              JedisExpset.command(Command.add(key, "a", TTL, new AddOptions())));
      assertThrows(IllegalStateException.class, joined::get);
      pipeline.sync();
      assertTrue(joined.get());

      var transaction = jedis.multi();
      var popped = transaction.executeCommand(JedisExpset.command(Command.popEntries(key, 1)));
      var exists = transaction.exists(key);
      transaction.exec();
      assertEquals(List.of(new Entry("a", Optional.empty())), popped.get());
      assertFalse(exists.get());
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"RESP2", "RESP3"})
  void commandsJoinLettuceTransactions(String protocol) throws Exception {
    var connection = lettuce(protocol).connect(RedisURI.create(HOST, port));
    connection.sync().multi();
    var joined = LettuceExpset.dispatch(connection, Command.add(key, "a", TTL, new AddOptions()));
    var verdict =
        LettuceExpset.dispatch(
            connection,
            Command.mallow(
                List.of(Budget.cost(key + ":calls", 2, new Limit(5, TTL))), new AllowOptions()));
    var value = LettuceExpset.dispatch(connection, Command.get(key, "a"));
    var info = LettuceExpset.dispatch(connection, Command.info(key));
    connection.async().exists(key);
    assertFalse(joined.isDone());

    assertEquals(1L, (Long) connection.sync().exec().get(4));
    assertTrue(joined.get());
    assertEquals(3, verdict.get().limits().get(0).remaining());
    assertEquals(Optional.empty(), value.get());
    assertEquals(1, info.get().orElseThrow().live());
  }

  private Object receive(String inbox) {
    return ((List<?>) pinned.apply(Command.receive(inbox, Duration.ofSeconds(30)))).get(0);
  }

  private void connect(String library, String protocol) {
    if (library.equals("jedis")) {
      var config =
          DefaultJedisClientConfig.builder()
              .protocol(RedisProtocol.valueOf(protocol))
              .socketTimeoutMillis(30_000)
              .build();
      var pool = open(new JedisPool(new HostAndPort(HOST, port), config));
      Jedis jedis = open(pool.getResource());
      pinned = command -> jedis.getConnection().executeCommand(JedisExpset.command(command));
      sets = open(JedisExpset.create(pool));
    } else {
      RedisClient client = lettuce(protocol);
      var connection = client.connect(RedisURI.create(HOST, port));
      pinned = command -> LettuceExpset.dispatch(connection, command).toCompletableFuture().join();
      sets = open(LettuceExpset.create(client, RedisURI.create(HOST, port)));
    }
  }

  private RedisClient lettuce(String protocol) {
    RedisClient client = open(RedisClient.create());
    client.setOptions(
        ClientOptions.builder().protocolVersion(ProtocolVersion.valueOf(protocol)).build());
    return client;
  }

  private <T extends AutoCloseable> T open(T thing) {
    opened.push(thing);
    return thing;
  }
}
