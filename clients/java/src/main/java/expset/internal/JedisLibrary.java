package expset.internal;

import java.lang.reflect.Constructor;
import java.util.Arrays;
import java.util.Collection;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import redis.clients.jedis.Builder;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisSentinelPool;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.commands.ProtocolCommand;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;
import redis.clients.jedis.util.JedisClusterCRC16;
import redis.clients.jedis.util.Pool;

/**
 * Commands use the client's pool. Wires come from the pool's factory, so a full pool stops none.
 */
@SuppressWarnings("deprecation") // Applications on older versions have only the older classes.
public final class JedisLibrary extends Library {
  private static final Constructor<?> CLUSTER_ARGUMENTS = clusterArguments();

  /** The pool of each node, or of the primary. */
  private final Supplier<Map<?, ?>> pools;

  private final Function<CommandArguments, Object> execute;
  private final Runnable onClose;

  private JedisLibrary(
      Topology topology,
      Supplier<Map<?, ?>> pools,
      Function<CommandArguments, Object> execute,
      Runnable onClose) {
    super(topology);
    this.pools = pools;
    this.execute = execute;
    this.onClose = onClose;
  }

  /** No version of Jedis has all the clients' classes, so they are told apart by their methods. */
  public static Library of(Supplier<UnifiedJedis> current) {
    UnifiedJedis client = current.get();
    Topology topology;
    Supplier<Map<?, ?>> pools;
    if (has(client, "getClusterNodes")) {
      topology = Topology.CLUSTER;
      pools = () -> (Map<?, ?>) get(current.get(), "getClusterNodes");
    } else if (has(client, "getCurrentMaster") && has(client, "getPrimaryNodesConnectionMap")) {
      topology = Topology.SENTINEL;
      pools = () -> (Map<?, ?>) get(current.get(), "getPrimaryNodesConnectionMap");
    } else if (has(client, "getPool")) {
      topology = Topology.SINGLE;
      pools = () -> Map.of("", get(current.get(), "getPool"));
    } else {
      throw new IllegalArgumentException(
          client.getClass().getSimpleName()
              + " has no public way to open a connection. Give expset a RedisClient,"
              + " RedisSentinelClient or RedisClusterClient, or else a JedisPooled, JedisPool,"
              + " JedisSentinelPool or JedisCluster");
    }
    return new JedisLibrary(
        topology, pools, arguments -> current.get().executeCommand(arguments), () -> {});
  }

  /** For a {@code JedisPool} or a {@code JedisSentinelPool}. */
  public static Library of(Pool<Jedis> pool, Runnable onClose) {
    Function<CommandArguments, Object> execute =
        arguments -> {
          try (Jedis jedis = pool.getResource()) {
            return jedis.getConnection().executeCommand(arguments);
          }
        };
    return pool instanceof JedisSentinelPool sentinel
        ? new JedisLibrary(
            Topology.SENTINEL,
            () -> Map.of(sentinel.getCurrentHostMaster(), pool),
            execute,
            onClose)
        : new JedisLibrary(Topology.SINGLE, () -> Map.of("", pool), execute, onClose);
  }

  /** The request as Jedis's pipelines, transactions and connections take it. */
  public static <T> CommandObject<T> command(
      Request request, boolean blocks, Function<Object, T> read) {
    CommandArguments arguments = arguments(request);
    return new CommandObject<>(
        blocks ? arguments.blocking() : arguments,
        new Builder<>() {
          @Override
          public T build(Object reply) {
            return read.apply(JedisWire.plain(reply));
          }
        });
  }

  @Override
  Object call(Request request) {
    try {
      return JedisWire.plain(execute.apply(arguments(request)));
    } catch (JedisDataException error) {
      throw Failures.ofReply(error.getMessage(), error);
    } catch (JedisException | IllegalStateException error) {
      throw Failures.ofConnection(error);
    }
  }

  @Override
  Collection<String> nodes() {
    return pools.get().keySet().stream().map(Object::toString).toList();
  }

  @Override
  int slot(byte[] key) {
    return JedisClusterCRC16.getSlot(key);
  }

  @Override
  Wire open(String node, String key, Consumer<Throwable> onBreak) throws Exception {
    if (topology == Topology.CLUSTER && key != null && !pools.get().containsKey(node)) {
      // Jedis learns of a new node when it is redirected there.
      call(Request.of("CARD", key));
    }
    Object pool =
        topology == Topology.CLUSTER
            ? pools.get().get(node)
            : pools.get().values().iterator().next();
    Object made =
        ((Pool<?>) Objects.requireNonNull(pool, "Jedis does not know " + node))
            .getFactory()
            .makeObject()
            .getObject();
    return new JedisWire(
        made instanceof Jedis jedis ? jedis.getConnection() : (redis.clients.jedis.Connection) made,
        onBreak);
  }

  @Override
  void close() {
    onClose.run();
  }

  private static CommandArguments arguments(Request request) {
    ProtocolCommand name = () -> request.name;
    CommandArguments arguments;
    try {
      arguments =
          CLUSTER_ARGUMENTS == null
              ? new CommandArguments(name)
              : (CommandArguments) CLUSTER_ARGUMENTS.newInstance(name);
    } catch (ReflectiveOperationException failure) {
      throw new IllegalStateException(failure);
    }
    for (int i = 0; i < request.arguments.size(); i++) {
      if (i == request.keyIndex) {
        arguments.key(request.arguments.get(i));
      } else {
        arguments.add(request.arguments.get(i));
      }
    }
    return arguments;
  }

  /** Before Jedis 8, a cluster needs a subclass, which the other clients take too. */
  private static Constructor<?> clusterArguments() {
    try {
      return Class.forName("redis.clients.jedis.ClusterCommandArguments")
          .getConstructor(ProtocolCommand.class);
    } catch (ReflectiveOperationException gone) {
      return null;
    }
  }

  private static boolean has(Object client, String getter) {
    return Arrays.stream(client.getClass().getMethods())
        .anyMatch(each -> each.getName().equals(getter));
  }

  private static Object get(Object client, String getter) {
    try {
      return client.getClass().getMethod(getter).invoke(client);
    } catch (ReflectiveOperationException failure) {
      throw new IllegalStateException(failure);
    }
  }
}
