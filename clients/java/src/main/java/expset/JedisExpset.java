package expset;

import redis.clients.jedis.UnifiedJedis;

/** Makes an {@link Expset} on top of Jedis. */
public final class JedisExpset {
  private JedisExpset() {}

  /**
   * Takes a {@code RedisClient}, {@code RedisSentinelClient}, {@code RedisClusterClient} or {@code
   * JedisCluster}.
   */
  public static Expset create(UnifiedJedis client) {
    return new Expset(new JedisBackend(client));
  }
}
