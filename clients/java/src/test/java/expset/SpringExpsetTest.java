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
import org.springframework.beans.factory.InitializingBean;
import org.springframework.context.Lifecycle;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisConfiguration;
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
  void bothFactoriesWithAPasswordAndAcrossARestart(String kind) throws Exception {
    try (var servers = new Servers(kind, "--password", PASSWORD)) {
      RedisConfiguration configuration = configuration(kind, servers);
      lockAcrossARestart(new LettuceConnectionFactory(configuration));
      var settings =
          JedisClientConfiguration.builder()
              .readTimeout(Duration.ofSeconds(30))
              .usePooling()
              .build();
      if (configuration instanceof RedisClusterConfiguration cluster) {
        lockAcrossARestart(new JedisConnectionFactory(cluster, settings));
        pipelineInACluster(servers.port());
      } else if (configuration instanceof RedisSentinelConfiguration sentinels) {
        lockAcrossARestart(new JedisConnectionFactory(sentinels, settings));
      } else {
        lockAcrossARestart(
            new JedisConnectionFactory((RedisStandaloneConfiguration) configuration, settings));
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

  private <T extends RedisConnectionFactory & InitializingBean & Lifecycle> void lockAcrossARestart(
      T factory) throws Exception {
    factory.afterPropertiesSet();
    try (Expset sets = SpringExpset.create(factory)) {
      try (Lease lease = sets.lock(key, "job", TTL, new LeaseOptions().waitUpTo(TTL))) {
        assertEquals(List.of(lease.holder()), sets.holders(key, "job"));
        assertTrue(new StringRedisTemplate(factory).hasKey(key));
        factory.stop();
        factory.start();
      }
      assertEquals(0, sets.card(key));
    } finally {
      factory.stop();
    }
  }

  private void pipelineInACluster(int port) {
    var login =
        DefaultJedisClientConfig.builder().password(PASSWORD).socketTimeoutMillis(30_000).build();
    try (var cluster = new JedisCluster(Set.of(new HostAndPort(HOST, port)), login);
        var pipeline = cluster.pipelined()) {
      var joined =
          pipeline.executeCommand(
              JedisExpset.command(Command.add(key, "a", TTL, new AddOptions())));
      pipeline.sync();
      assertTrue(joined.get());
    }
  }

  private static RedisConfiguration configuration(String kind, Servers servers) {
    if (kind.equals("cluster")) {
      var cluster = new RedisClusterConfiguration(List.of(HOST + ":" + servers.port()));
      cluster.setPassword(PASSWORD);
      return cluster;
    }
    if (kind.equals("sentinel")) {
      var sentinels = new RedisSentinelConfiguration("expset", Set.of(HOST + ":" + servers.port()));
      sentinels.setPassword(PASSWORD);
      sentinels.setSentinelPassword(servers.sentinelPassword());
      sentinels.setDatabase(2);
      return sentinels;
    }
    var server = new RedisStandaloneConfiguration(HOST, servers.port());
    server.setPassword(PASSWORD);
    server.setDatabase(2);
    return server;
  }
}
