package expset.internal;

import io.lettuce.core.LettuceFutures;
import io.lettuce.core.RedisChannelHandler;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.RedisException;
import io.lettuce.core.RedisURI;
import io.lettuce.core.api.StatefulConnection;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.cluster.SlotHash;
import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.protocol.AsyncCommand;
import io.lettuce.core.sentinel.api.StatefulRedisSentinelConnection;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * Plain commands share one ordinary Lettuce connection, with its timeout and its reconnecting. The
 * client is asked for each time, since a Spring factory that is restarted makes a new one.
 */
public abstract class LettuceLibrary extends Library {
  private final Supplier<StatefulConnection<byte[], byte[]>> connect;
  private final Map<Object, CompletableFuture<Void>> closing = new ConcurrentHashMap<>();
  private final Object connecting = new Object();
  private volatile StatefulConnection<byte[], byte[]> shared;

  private LettuceLibrary(Topology topology, Supplier<StatefulConnection<byte[], byte[]>> connect) {
    super(topology);
    this.connect = connect;
  }

  /** For one server. */
  public static Library single(
      String address, Supplier<StatefulConnection<byte[], byte[]>> connect) {
    return new LettuceLibrary(Topology.SINGLE, connect) {
      @Override
      Collection<String> nodes() {
        return List.of(address);
      }

      @Override
      StatefulConnection<byte[], byte[]> connect(String node) {
        return connect.get();
      }
    };
  }

  /** For the primary that the URI's Sentinels name. */
  public static Library sentinel(Supplier<RedisClient> client, RedisURI uri) {
    return new Sentinel(client, uri);
  }

  /** The URI has the credentials and the TLS settings of the cluster's nodes. */
  public static Library cluster(Supplier<RedisClusterClient> client, RedisURI settings) {
    return new Cluster(client, settings);
  }

  abstract StatefulConnection<byte[], byte[]> connect(String node);

  @Override
  final Object call(Request request) {
    try {
      StatefulConnection<byte[], byte[]> connection = shared();
      var command = new AsyncCommand<>(new LettuceCommand<>(request, reply -> reply));
      connection.dispatch(command);
      return LettuceFutures.awaitOrCancel(
          command, connection.getTimeout().toNanos(), TimeUnit.NANOSECONDS);
    } catch (RedisCommandExecutionException error) {
      throw Failures.ofReply(error.getMessage(), error);
    } catch (RedisException | IllegalStateException error) {
      throw Failures.ofConnection(error);
    }
  }

  @Override
  final int slot(byte[] key) {
    return SlotHash.getSlot(key);
  }

  @Override
  final Wire open(String node, String key, Consumer<Throwable> onBreak) {
    return new LettuceWire(this, connect(node), node, onBreak);
  }

  @Override
  void close() {
    disconnect();
    // Or a client that is shut down next would close them again, and warn of it.
    CompletableFuture.allOf(closing.values().toArray(CompletableFuture[]::new))
        .exceptionally(failure -> null)
        .completeOnTimeout(null, 1, TimeUnit.SECONDS)
        .join();
  }

  /** Closes a connection, once, without blocking. */
  final void discard(StatefulConnection<?, ?> connection) {
    var closed = new CompletableFuture<Void>();
    if (isUsable(connection) && closing.putIfAbsent(connection, closed) == null) {
      connection
          .closeAsync()
          .whenComplete((nothing, failure) -> closing.remove(connection).complete(null));
    }
  }

  final void disconnect() {
    StatefulConnection<?, ?> old = shared;
    shared = null;
    discard(old);
  }

  private StatefulConnection<byte[], byte[]> shared() {
    synchronized (connecting) {
      StatefulConnection<byte[], byte[]> connection = shared;
      if (!isUsable(connection)) {
        connection = connect.get();
        shared = connection;
      }
      return connection;
    }
  }

  private static boolean isUsable(StatefulConnection<?, ?> connection) {
    return connection instanceof RedisChannelHandler<?, ?> handler && !handler.isClosed();
  }

  private static RedisURI at(String node, RedisURI settings) {
    int colon = node.lastIndexOf(':');
    return RedisURI.builder(settings)
        .withHost(node.substring(0, colon))
        .withPort(Integer.parseInt(node.substring(colon + 1)))
        .withTimeout(Duration.ofNanos(2 * Connection.PATIENCE))
        .build();
  }

  /**
   * A cluster client's own connections follow redirections and resend, so wires have a plain one.
   */
  private static final class Cluster extends LettuceLibrary {
    private final Supplier<RedisClusterClient> client;
    private final RedisURI settings;
    private RedisClusterClient model;
    private RedisClient nodeClient;

    Cluster(Supplier<RedisClusterClient> client, RedisURI settings) {
      super(Topology.CLUSTER, () -> client.get().connect(ByteArrayCodec.INSTANCE));
      this.client = client;
      this.settings = settings;
    }

    @Override
    Collection<String> nodes() {
      return client.get().getPartitions().stream()
          .map(node -> node.getUri().getHost() + ":" + node.getUri().getPort())
          .toList();
    }

    @Override
    StatefulConnection<byte[], byte[]> connect(String node) {
      return nodeClient().connect(ByteArrayCodec.INSTANCE, at(node, settings));
    }

    @Override
    synchronized void close() {
      super.close();
      if (nodeClient != null) {
        nodeClient.shutdown();
      }
    }

    private synchronized RedisClient nodeClient() {
      RedisClusterClient current = client.get();
      if (current != model) {
        if (nodeClient != null) {
          nodeClient.shutdownAsync();
        }
        model = current;
        nodeClient = RedisClient.create(current.getResources());
        nodeClient.setOptions(current.getOptions());
      }
      return nodeClient;
    }
  }

  private static final class Sentinel extends LettuceLibrary {
    private final Supplier<RedisClient> client;
    private final RedisURI uri;
    private volatile StatefulRedisSentinelConnection<String, String> sentinel;
    private volatile boolean closed;
    private String primary;
    private int turn;

    Sentinel(Supplier<RedisClient> client, RedisURI uri) {
      super(Topology.SENTINEL, () -> client.get().connect(ByteArrayCodec.INSTANCE, uri));
      this.client = client;
      this.uri = uri;
    }

    /** Asks one Sentinel, and after a failure the next. */
    @Override
    synchronized Collection<String> nodes() {
      try {
        if (sentinel == null) {
          RedisURI next =
              RedisURI.builder(uri.getSentinels().get(turn++ % uri.getSentinels().size()))
                  .withTimeout(Duration.ofNanos(Connection.PATIENCE))
                  .build();
          sentinel = client.get().connectSentinel(next);
        }
        var address =
            (InetSocketAddress) sentinel.sync().getMasterAddrByName(uri.getSentinelMasterId());
        String current = address.getHostString() + ":" + address.getPort();
        if (primary != null && !primary.equals(current)) {
          disconnect();
        }
        primary = current;
        return List.of(current);
      } catch (RuntimeException failure) {
        discard(sentinel);
        sentinel = null;
        throw failure;
      } finally {
        if (closed) {
          discard(sentinel);
        }
      }
    }

    @Override
    StatefulConnection<byte[], byte[]> connect(String node) {
      return client.get().connect(ByteArrayCodec.INSTANCE, at(node, uri));
    }

    @Override
    void close() {
      closed = true;
      discard(sentinel);
      super.close();
    }
  }
}
