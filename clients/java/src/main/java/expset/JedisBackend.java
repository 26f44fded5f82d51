package expset;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Connection;
import redis.clients.jedis.ConnectionPool;
import redis.clients.jedis.JedisCluster;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisClusterClient;
import redis.clients.jedis.RedisSentinelClient;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;
import redis.clients.jedis.util.JedisClusterCRC16;
import redis.clients.jedis.util.Pool;

/**
 * Commands use the client's pool. Wires come from the pool's factory, so a full pool does not stop
 * them.
 */
final class JedisBackend implements Backend {
  private final UnifiedJedis client;
  private final Supplier<Map<String, ConnectionPool>> clusterPools;
  private final Runnable refreshCluster;

  @SuppressWarnings("deprecation") // Spring still makes a JedisCluster.
  JedisBackend(UnifiedJedis client) {
    this.client = client;
    if (client instanceof RedisClusterClient cluster) {
      clusterPools = cluster::getClusterNodes;
      refreshCluster = cluster::refreshClusterTopology;
    } else if (client instanceof JedisCluster cluster) {
      clusterPools = cluster::getClusterNodes;
      refreshCluster = cluster::refreshClusterTopology;
    } else if (client instanceof RedisClient || client instanceof RedisSentinelClient) {
      clusterPools = null;
      refreshCluster = null;
    } else {
      throw new IllegalArgumentException(
          "expset needs a RedisClient, RedisSentinelClient or RedisClusterClient, not "
              + client.getClass().getName());
    }
  }

  @Override
  public Object call(Command command) {
    try {
      return plain(client.executeCommand(arguments(command)));
    } catch (JedisDataException error) {
      throw Failures.ofReply(error);
    } catch (JedisException error) {
      throw Failures.ofConnection(error);
    }
  }

  @Override
  public boolean isCluster() {
    return clusterPools != null;
  }

  @Override
  public String primary() {
    return client instanceof RedisSentinelClient sentinel
        ? sentinel.getCurrentMaster().toString()
        : ANY_NODE;
  }

  @Override
  public Collection<String> nodes() {
    return clusterPools.get().keySet();
  }

  @Override
  public int slot(byte[] key) {
    return JedisClusterCRC16.getSlot(key);
  }

  @Override
  public Wire open(String node) throws Exception {
    return new JedisWire(pool(node).getFactory().makeObject().getObject());
  }

  @Override
  public void close() {}

  private Pool<Connection> pool(String node) {
    if (client instanceof RedisClient single) {
      return single.getPool();
    }
    if (client instanceof RedisSentinelClient sentinel) {
      return sentinel.getPrimaryNodesConnectionMap().values().iterator().next();
    }
    if (!nodes().contains(node)) {
      refreshCluster.run();
    }
    return Objects.requireNonNull(
        clusterPools.get().get(node), () -> "Jedis does not know the node " + node);
  }

  private static CommandArguments arguments(Command command) {
    var arguments = new CommandArguments(() -> command.name);
    for (int i = 0; i < command.arguments.size(); i++) {
      if (i == command.keyIndex) {
        arguments.key(command.arguments.get(i));
      } else {
        arguments.add(command.arguments.get(i));
      }
    }
    return arguments;
  }

  private static Object plain(Object reply) {
    if (reply instanceof JedisDataException error) {
      return Failures.ofReply(error);
    }
    if (!(reply instanceof List<?> items)) {
      return reply;
    }
    List<Object> flat = new ArrayList<>(items.size());
    for (Object item : items) {
      if (item instanceof Map.Entry<?, ?> pair) {
        flat.add(plain(pair.getKey()));
        flat.add(plain(pair.getValue()));
      } else {
        flat.add(plain(item));
      }
    }
    return flat;
  }

  private static final class JedisWire implements Wire {
    private final Connection connection;
    private boolean writing;
    private boolean closed;

    JedisWire(Connection connection) {
      this.connection = connection;
    }

    @Override
    public List<Object> exchange(List<Command> commands, long timeoutNanos) throws IOException {
      setWriting(true);
      try {
        long millis = Math.max(1, timeoutNanos / Background.MILLISECOND);
        connection.setSoTimeout(millis > Integer.MAX_VALUE ? 0 : (int) millis);
        commands.forEach(command -> connection.sendCommand(arguments(command)));
      } finally {
        setWriting(false);
      }
      List<Object> replies = connection.getMany(commands.size());
      replies.replaceAll(JedisBackend::plain);
      return replies;
    }

    // Jedis reopens a closed socket to write, without AUTH or SELECT. So a close waits for the
    // writer.
    private synchronized void setWriting(boolean now) throws IOException {
      writing = now && !closed;
      if (closed) {
        close();
        throw new IOException("the connection was closed");
      }
    }

    @Override
    public synchronized void close() {
      closed = true;
      try {
        if (!writing) {
          connection.forceDisconnect();
        }
      } catch (IOException alreadyGone) {
        connection.setBroken();
      }
    }
  }
}
