package expset;

import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.api.StatefulConnection;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.codec.ByteArrayCodec;
import java.time.Duration;
import java.util.Collection;

/**
 * Lettuce in a cluster. A wire is a plain connection to one node, with the cluster client's
 * settings.
 */
final class LettuceCluster extends LettuceBackend {
  private final RedisClusterClient client;
  private final RedisClient nodeClient;

  LettuceCluster(RedisClusterClient client) {
    this.client = client;
    nodeClient = RedisClient.create(client.getResources());
    nodeClient.setOptions(client.getOptions());
  }

  @Override
  StatefulConnection<byte[], byte[]> connect() {
    return client.connect(ByteArrayCodec.INSTANCE);
  }

  @Override
  public boolean isCluster() {
    return true;
  }

  @Override
  public String primary() {
    return ANY_NODE;
  }

  @Override
  public Collection<String> nodes() {
    try {
      return client.getPartitions().stream()
          .map(node -> node.getUri().getHost() + ":" + node.getUri().getPort())
          .toList();
    } catch (RuntimeException failure) {
      throw Failures.ofConnection(failure);
    }
  }

  @Override
  public Wire open(String node) {
    int colon = node.lastIndexOf(':');
    RedisURI uri =
        RedisURI.builder(client.getPartitions().getPartition(0).getUri())
            .withHost(node.substring(0, colon))
            .withPort(Integer.parseInt(node.substring(colon + 1)))
            .withTimeout(Duration.ofSeconds(5))
            .build();
    return new LettuceWire(this, nodeClient.connect(ByteArrayCodec.INSTANCE, uri));
  }

  @Override
  public void close() {
    super.close();
    nodeClient.shutdown();
  }
}
