package expset;

import io.lettuce.core.RedisClient;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.codec.ByteArrayCodec;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import redis.clients.jedis.UnifiedJedis;

/** Makes an {@link Expset} on top of Spring Data Redis. */
public final class SpringExpset {
  private SpringExpset() {}

  /** Takes a started {@code LettuceConnectionFactory} or {@code JedisConnectionFactory}. */
  public static Expset create(RedisConnectionFactory factory) {
    if (factory instanceof LettuceConnectionFactory lettuce) {
      return OnLettuce.create(lettuce);
    }
    if (factory instanceof JedisConnectionFactory jedis) {
      return OnJedis.create(jedis);
    }
    throw new IllegalArgumentException(
        "expset needs a LettuceConnectionFactory or a JedisConnectionFactory, not "
            + factory.getClass().getName());
  }

  // A class for each library, so that the other need not be on the class path.
  private static final class OnLettuce {
    static Expset create(LettuceConnectionFactory factory) {
      if (factory.getRequiredNativeClient() instanceof RedisClusterClient cluster) {
        return LettuceExpset.create(cluster);
      }
      var client = (RedisClient) factory.getRequiredNativeClient();
      var sentinel = factory.getSentinelConfiguration();
      return new Expset(
          new LettuceServer(
              () -> client.connect(ByteArrayCodec.INSTANCE),
              client::connectSentinel,
              sentinel == null ? null : sentinel.getMaster().getName()));
    }
  }

  private static final class OnJedis {
    static Expset create(JedisConnectionFactory factory) {
      try (RedisConnection connection = factory.getConnection()) {
        if (connection.getNativeConnection() instanceof UnifiedJedis client) {
          return JedisExpset.create(client);
        }
      }
      throw new IllegalArgumentException(
          "this JedisConnectionFactory is not built on a UnifiedJedis: use a newer Spring Data"
              + " Redis, or Lettuce");
    }
  }
}
