package expset.internal;

import java.util.stream.Collectors;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisPassword;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.jedis.JedisClientConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.JedisSentinelPool;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.util.Pool;

/** Spring Data Redis on Jedis. Outside a cluster it hides its pool, so this makes one like it. */
@SuppressWarnings({"deprecation", "removal"}) // Spring Boot 3 has only the older names.
public final class SpringJedis {
  private SpringJedis() {}

  public static Library library(JedisConnectionFactory factory) {
    if (factory.isRedisClusterAware()) {
      return JedisLibrary.of(() -> clusterClient(factory));
    }
    Pool<Jedis> pool = pool(factory, factory.getSentinelConfiguration());
    return JedisLibrary.of(pool, pool::close);
  }

  /** A factory that is restarted makes a new one. */
  private static UnifiedJedis clusterClient(JedisConnectionFactory factory) {
    try (RedisConnection connection = factory.getConnection()) {
      return (UnifiedJedis) connection.getNativeConnection();
    }
  }

  private static Pool<Jedis> pool(
      JedisConnectionFactory factory, RedisSentinelConfiguration sentinels) {
    if (sentinels == null) {
      var server = factory.getStandaloneConfiguration();
      return new JedisPool(
          new HostAndPort(server.getHostName(), server.getPort()),
          settings(factory, server.getDatabase(), server.getUsername(), server.getPassword()));
    }
    return new JedisSentinelPool(
        sentinels.getMaster().getName(),
        sentinels.getSentinels().stream()
            .map(node -> new HostAndPort(node.getHost(), node.getPort()))
            .collect(Collectors.toSet()),
        settings(
            factory, sentinels.getDatabase(), sentinels.getUsername(), sentinels.getPassword()),
        settings(factory, 0, sentinels.getSentinelUsername(), sentinels.getSentinelPassword()));
  }

  private static JedisClientConfig settings(
      JedisConnectionFactory factory, int database, String user, RedisPassword password) {
    JedisClientConfiguration given = factory.getClientConfiguration();
    var builder =
        DefaultJedisClientConfig.builder()
            .database(database)
            .user(user == null || user.isEmpty() ? null : user)
            .password(password.map(String::new).orElse(null))
            .clientName(given.getClientName().orElse(null))
            .connectionTimeoutMillis((int) given.getConnectTimeout().toMillis())
            .socketTimeoutMillis((int) given.getReadTimeout().toMillis())
            .ssl(given.isUseSsl());
    given.getSslSocketFactory().ifPresent(builder::sslSocketFactory);
    given.getSslParameters().ifPresent(builder::sslParameters);
    given.getHostnameVerifier().ifPresent(builder::hostnameVerifier);
    given.getCustomizer().ifPresent(customizer -> customizer.customize(builder));
    return builder.build();
  }
}
