package expset;

import expset.internal.SpringJedis;
import expset.internal.SpringLettuce;
import org.springframework.data.redis.connection.DecoratedRedisConnection;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** Makes an {@link Expset} on top of Spring Data Redis. */
public final class SpringExpset {
  private SpringExpset() {}

  /** Takes a started {@code LettuceConnectionFactory} or {@code JedisConnectionFactory}. */
  public static Expset create(RedisConnectionFactory factory) {
    return create(factory, new ExpsetOptions());
  }

  public static Expset create(RedisConnectionFactory factory, ExpsetOptions options) {
    if (factory instanceof LettuceConnectionFactory lettuce) {
      LettuceExpset.checkVersion();
      return new Expset(SpringLettuce.library(lettuce), options);
    }
    if (factory instanceof JedisConnectionFactory jedis) {
      JedisExpset.checkVersion();
      return new Expset(SpringJedis.library(jedis), options);
    }
    throw new IllegalArgumentException(
        "expset cannot use a "
            + factory.getClass().getName()
            + ". Add io.lettuce:lettuce-core, and give expset a LettuceConnectionFactory or a"
            + " LettuceExpset.create(client, uri) for the same server");
  }

  /**
   * Sends a command on a connection of Spring's on Lettuce. In a pipeline or a transaction it
   * returns null, and the typed reply is among their results.
   */
  public static <T> T execute(RedisConnection connection, Command<T> command) {
    return connection instanceof DecoratedRedisConnection decorated
        ? execute(decorated.getDelegate(), command)
        : SpringLettuce.execute(connection, command.request, command.read);
  }
}
