package expset;

import static expset.Servers.HOST;
import static expset.Servers.TTL;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.RedisStaticMasterReplicaConfiguration;
import org.springframework.data.redis.connection.jedis.JedisClientConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.StringRedisTemplate;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisCluster;

/** Spring's other factories. The conformance cases have its usual ones on Lettuce. */
@Timeout(120)
@SuppressWarnings("deprecation") // JedisCluster is in every version.
class SpringExpsetTest {
  private static final String PASSWORD = "secret";
  private final String key = Servers.newKey();

  @ParameterizedTest
  @ValueSource(strings = {"single", "sentinel", "cluster"})
  void aJedisFactoryWithAPassword(String kind) throws Exception {
    try (var servers = new Servers(kind, "--password", PASSWORD)) {
      JedisConnectionFactory factory = jedisFactory(kind, servers);
      factory.afterPropertiesSet();
      try (Expset sets = SpringExpset.create(factory);
          Lease lease = sets.lock(key, "job", TTL, new LeaseOptions().waitUpTo(TTL))) {
        assertEquals(List.of(lease.holder()), sets.holders(key, "job"));
        assertTrue(new StringRedisTemplate(factory).hasKey(key));
        if (kind.equals("cluster")) {
          var login = DefaultJedisClientConfig.builder().password(PASSWORD).build();
          try (var cluster =
                  new JedisCluster(Set.of(new HostAndPort(HOST, servers.port())), login);
              var pipeline = cluster.pipelined()) {
            var count = pipeline.executeCommand(JedisExpset.command(Command.card(key)));
            pipeline.sync();
            assertEquals(1, count.get());
          }
        }
      } finally {
        factory.destroy();
      }
    }
  }

  @Test
  void aStaticPrimaryAndReplicasSayWhatToDo() {
    var factory =
        new LettuceConnectionFactory(
            new RedisStaticMasterReplicaConfiguration(HOST, Servers.shared().port()));
    factory.afterPropertiesSet();
    try (Expset sets = SpringExpset.create(factory)) {
      assertTrue(
          assertThrows(ExpsetException.class, () -> sets.lock(key, "job", TTL))
              .getMessage()
              .contains("factory for the primary alone"));
      assertTrue(
          assertThrows(ExpsetException.class, () -> sets.card(key))
              .getMessage()
              .contains("factory for the primary alone"));
    } finally {
      factory.destroy();
    }
  }

  @Test
  void anotherLibrarysFactorySaysWhatToDo() {
    var other =
        (RedisConnectionFactory)
            Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {RedisConnectionFactory.class},
                (proxy, method, arguments) -> null);
    assertTrue(
        assertThrows(IllegalArgumentException.class, () -> SpringExpset.create(other))
            .getMessage()
            .contains("give expset a LettuceConnectionFactory"));
  }

  @Test
  void commandsJoinATemplatesPipelinesAndTransactions() {
    var factory = new LettuceConnectionFactory(HOST, Servers.shared().port());
    factory.afterPropertiesSet();
    try {
      var template = new StringRedisTemplate(factory);
      RedisCallback<Object> pipeline =
          connection -> {
            assertNull(
                SpringExpset.execute(
                    connection, Command.add(key, "a", TTL, new AddOptions().value("busy"))));
            connection.keyCommands().exists(Text.bytes(key));
            return SpringExpset.execute(connection, Command.get(key, "a"));
          };
      assertEquals(List.of(true, true, Optional.of("busy")), template.executePipelined(pipeline));

      RedisCallback<Object> transaction =
          connection -> {
            assertEquals(1, SpringExpset.execute(connection, Command.card(key)));
            connection.multi();
            SpringExpset.execute(connection, Command.pop(key, 1));
            connection.keyCommands().exists(Text.bytes(key));
            return connection.exec();
          };
      assertEquals(List.of(List.of("a"), false), template.execute(transaction));
    } finally {
      factory.destroy();
    }
  }

  private static JedisConnectionFactory jedisFactory(String kind, Servers servers) {
    int port = servers.port();
    var settings =
        JedisClientConfiguration.builder().readTimeout(Duration.ofSeconds(30)).usePooling().build();
    if (kind.equals("cluster")) {
      var cluster = new RedisClusterConfiguration(List.of(HOST + ":" + port));
      cluster.setPassword(PASSWORD);
      return new JedisConnectionFactory(cluster, settings);
    }
    if (kind.equals("sentinel")) {
      var sentinels = new RedisSentinelConfiguration("expset", Set.of(HOST + ":" + port));
      sentinels.setPassword(PASSWORD);
      sentinels.setSentinelPassword(servers.sentinelPassword());
      sentinels.setDatabase(2);
      return new JedisConnectionFactory(sentinels, settings);
    }
    var server = new RedisStandaloneConfiguration(HOST, port);
    server.setPassword(PASSWORD);
    server.setDatabase(2);
    return new JedisConnectionFactory(server, settings);
  }
}
