package expset;

import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.codec.ByteArrayCodec;

/** Makes an {@link Expset} on top of Lettuce. It connects when it is first used. */
public final class LettuceExpset {
  private LettuceExpset() {}

  /** For one server, or for a primary under Sentinel. */
  public static Expset create(RedisClient client, RedisURI uri) {
    return new Expset(
        new LettuceServer(
            () -> client.connect(ByteArrayCodec.INSTANCE, uri),
            () -> client.connectSentinel(uri),
            uri.getSentinelMasterId()));
  }

  /** For a cluster. */
  public static Expset create(RedisClusterClient client) {
    return new Expset(new LettuceCluster(client));
  }
}
