package expset;

import expset.internal.JedisLibrary;
import expset.internal.Library;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.util.Pool;

/** Makes an {@link Expset} on top of Jedis. */
public final class JedisExpset {
  private JedisExpset() {}

  /**
   * Takes a {@code RedisClient}, {@code RedisSentinelClient}, {@code RedisClusterClient}, {@code
   * JedisPooled} or {@code JedisCluster}.
   */
  public static Expset create(UnifiedJedis client) {
    return create(client, new ExpsetOptions());
  }

  public static Expset create(UnifiedJedis client, ExpsetOptions options) {
    checkVersion();
    return new Expset(JedisLibrary.of(() -> client), options);
  }

  /** Takes a {@code JedisPool} or a {@code JedisSentinelPool}. */
  public static Expset create(Pool<Jedis> pool) {
    return create(pool, new ExpsetOptions());
  }

  public static Expset create(Pool<Jedis> pool, ExpsetOptions options) {
    checkVersion();
    return new Expset(JedisLibrary.of(pool, () -> {}), options);
  }

  /**
   * For the {@code executeCommand} of a pipeline, a transaction or a connection. The errors are
   * Jedis's own, and its {@code Response} gives null for a nil reply.
   */
  public static <T> CommandObject<T> command(Command<T> command) {
    return JedisLibrary.command(command.request, command.blocks, command.read);
  }

  static void checkVersion() {
    Library.require(Jedis.class, "redis.clients:jedis", "5.2");
  }
}
