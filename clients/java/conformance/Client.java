import expset.Expset;
import expset.JedisExpset;
import expset.LettuceExpset;
import expset.SpringExpset;
import io.lettuce.core.RedisURI;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.output.IntegerOutput;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.ProtocolKeyword;
import io.lettuce.core.resource.ClientResources;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisConfiguration;
import org.springframework.data.redis.connection.RedisPassword;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisClusterClient;
import redis.clients.jedis.RedisSentinelClient;
import redis.clients.jedis.UnifiedJedis;

/**
 * A library's client with its default settings. {@code pipeline} sends ADDs without the package,
 * and counts the 1s.
 */
record Client(Expset sets, Runnable library, Function<List<String[]>, Long> pipeline)
    implements AutoCloseable {
  private static final String HOST = "127.0.0.1";
  private static final String PRIMARY = "expset";
  private static final byte[] ADD = "EXPSET.ADD".getBytes(StandardCharsets.UTF_8);

  private static final class EventLoops {
    static final ClientResources SHARED = ClientResources.create();
  }

  private record Keyword(byte[] getBytes) implements ProtocolKeyword {}

  static Client connect(String flavour, Request request) {
    return switch (flavour) {
      case "jedis" -> jedis(request);
      case "lettuce" -> lettuce(request);
      case "spring" -> spring(request);
      default -> throw new IllegalArgumentException("unknown flavour " + flavour);
    };
  }

  @Override
  public void close() {
    sets.close();
    library.run();
  }

  private static Client jedis(Request request) {
    var config =
        DefaultJedisClientConfig.builder()
            .user(request.text("username"))
            .password(request.text("password"));
    request.ifGiven("db", () -> config.database((int) request.number("db")));
    request.ifGiven("timeout", () -> config.socketTimeoutMillis((int) request.number("timeout")));
    var address = new HostAndPort(HOST, (int) request.number("port"));
    UnifiedJedis client =
        switch (request.text("topology")) {
          case "cluster" ->
              RedisClusterClient.builder()
                  .nodes(Set.of(address))
                  .clientConfig(config.build())
                  .build();
          case "sentinel" ->
              RedisSentinelClient.builder()
                  .masterName(PRIMARY)
                  .sentinels(Set.of(address))
                  .clientConfig(config.build())
                  .build();
          default ->
              RedisClient.builder().hostAndPort(address).clientConfig(config.build()).build();
        };
    client.ping();
    return new Client(
        JedisExpset.create(client),
        client::close,
        batch -> {
          try (var pipeline = client.pipelined()) {
            var replies =
                batch.stream().map(words -> pipeline.sendCommand(() -> ADD, words)).toList();
            pipeline.sync();
            return replies.stream().filter(reply -> reply.get().equals(1L)).count();
          }
        });
  }

  private static Client lettuce(Request request) {
    int port = (int) request.number("port");
    var builder =
        request.text("topology").equals("sentinel")
            ? RedisURI.Builder.sentinel(HOST, port, PRIMARY)
            : RedisURI.Builder.redis(HOST, port);
    request.ifGiven("db", () -> builder.withDatabase((int) request.number("db")));
    request.ifGiven("timeout", () -> builder.withTimeout(request.duration("timeout")));
    request.ifGiven(
        "password",
        () ->
            builder.withAuthentication(
                Objects.requireNonNullElse(request.text("username"), "default"),
                request.text("password")));
    RedisURI uri = builder.build();
    if (request.text("topology").equals("cluster")) {
      var client = io.lettuce.core.cluster.RedisClusterClient.create(EventLoops.SHARED, uri);
      client.connect().sync().ping();
      return new Client(LettuceExpset.create(client), client::shutdown, null);
    }
    var client = io.lettuce.core.RedisClient.create(EventLoops.SHARED, uri);
    var connection = client.connect();
    connection.sync().ping();
    return new Client(
        LettuceExpset.create(client, uri), client::shutdown, batch -> pipeline(connection, batch));
  }

  private static Client spring(Request request) {
    int port = (int) request.number("port");
    RedisConfiguration servers =
        switch (request.text("topology")) {
          case "cluster" -> new RedisClusterConfiguration(List.of(HOST + ":" + port));
          case "sentinel" -> new RedisSentinelConfiguration(PRIMARY, Set.of(HOST + ":" + port));
          default -> new RedisStandaloneConfiguration(HOST, port);
        };
    request.ifGiven(
        "db",
        () ->
            ((RedisConfiguration.WithDatabaseIndex) servers)
                .setDatabase((int) request.number("db")));
    var credentials = (RedisConfiguration.WithAuthentication) servers;
    credentials.setUsername(request.text("username"));
    credentials.setPassword(RedisPassword.of(request.text("password")));
    var settings = LettuceClientConfiguration.builder().clientResources(EventLoops.SHARED);
    request.ifGiven("timeout", () -> settings.commandTimeout(request.duration("timeout")));
    var factory = new LettuceConnectionFactory(servers, settings.build());
    factory.afterPropertiesSet();
    try (var connection = factory.getConnection()) {
      connection.ping();
    }
    return new Client(
        SpringExpset.create(factory),
        factory::destroy,
        batch -> {
          try (var connection =
              ((io.lettuce.core.RedisClient) factory.getRequiredNativeClient()).connect()) {
            return pipeline(connection, batch);
          }
        });
  }

  private static long pipeline(
      StatefulRedisConnection<String, String> connection, List<String[]> batch) {
    connection.setAutoFlushCommands(false);
    var replies =
        batch.stream()
            .map(
                words ->
                    connection
                        .async()
                        .dispatch(
                            new Keyword(ADD),
                            new IntegerOutput<>(StringCodec.UTF8),
                            new CommandArgs<>(StringCodec.UTF8).addValues(words)))
            .toList();
    connection.flushCommands();
    return replies.stream().filter(reply -> reply.toCompletableFuture().join() == 1).count();
  }
}
