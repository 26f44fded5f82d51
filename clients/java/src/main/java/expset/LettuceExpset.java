package expset;

import expset.internal.LettuceCommand;
import expset.internal.LettuceLibrary;
import expset.internal.Library;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisFuture;
import io.lettuce.core.RedisURI;
import io.lettuce.core.api.StatefulConnection;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.protocol.AsyncCommand;
import java.lang.reflect.Method;

/** Makes an {@link Expset} on top of Lettuce. It connects when it is first used. */
public final class LettuceExpset {
  private LettuceExpset() {}

  /** For one server, or for a primary under Sentinel. */
  public static Expset create(RedisClient client, RedisURI uri) {
    return create(client, uri, new ExpsetOptions());
  }

  public static Expset create(RedisClient client, RedisURI uri, ExpsetOptions options) {
    checkVersion();
    Library library =
        uri.getSentinelMasterId() != null
            ? LettuceLibrary.sentinel(() -> client, uri)
            : LettuceLibrary.single(
                uri.getHost() + ":" + uri.getPort(),
                () -> client.connect(ByteArrayCodec.INSTANCE, uri));
    return new Expset(library, options);
  }

  /** For a cluster. */
  public static Expset create(RedisClusterClient client) {
    return create(client, new ExpsetOptions());
  }

  public static Expset create(RedisClusterClient client, ExpsetOptions options) {
    checkVersion();
    return new Expset(LettuceLibrary.cluster(() -> client, firstUri(client)), options);
  }

  /**
   * Sends a command on your own connection, with any codec. It joins the connection's transaction
   * or pipeline, and its errors are Lettuce's own.
   */
  @SuppressWarnings("unchecked") // The command brings its own codec.
  public static <T> RedisFuture<T> dispatch(
      StatefulConnection<?, ?> connection, Command<T> command) {
    var pending = new AsyncCommand<>(new LettuceCommand<>(command.request, command.read));
    ((StatefulConnection<byte[], byte[]>) connection).dispatch(pending);
    return pending;
  }

  static void checkVersion() {
    Library.require(RedisClient.class, "io.lettuce:lettuce-core", "6.4");
  }

  /**
   * The URI whose credentials and TLS the client uses for every node. Lettuce documents this getter
   * for subclasses only, but the public URIs of its partitions often lack those settings.
   */
  private static RedisURI firstUri(RedisClusterClient client) {
    try {
      Method getter = RedisClusterClient.class.getDeclaredMethod("getFirstUri");
      getter.setAccessible(true);
      return (RedisURI) getter.invoke(client);
    } catch (ReflectiveOperationException failure) {
      throw new IllegalStateException("expset cannot read this cluster client's settings", failure);
    }
  }
}
