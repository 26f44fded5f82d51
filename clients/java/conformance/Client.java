import expset.Expset;
import expset.ExpsetOptions;
import expset.JedisExpset;
import expset.LettuceExpset;
import expset.SpringExpset;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisURI;
import io.lettuce.core.SslOptions;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.cluster.ClusterClientOptions;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.output.IntegerOutput;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.ProtocolKeyword;
import io.lettuce.core.resource.ClientResources;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisConfiguration;
import org.springframework.data.redis.connection.RedisPassword;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.JedisCluster;
import redis.clients.jedis.JedisSentinelPool;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisClusterClient;
import redis.clients.jedis.RedisSentinelClient;
import redis.clients.jedis.UnifiedJedis;

/** A library's client with its default settings, and the package on top of it. */
final class Client implements AutoCloseable {
  private static final String HOST = "127.0.0.1";
  private static final String PRIMARY = "expset";
  private static final byte[] ADD = "EXPSET.ADD".getBytes(StandardCharsets.UTF_8);
  private static final boolean OLDEST = Boolean.getBoolean("oldest");

  private final List<Observed> observed = new CopyOnWriteArrayList<>();
  private final ExpsetOptions options = new ExpsetOptions();
  private final Request request;
  private final String topology;
  private final int port;
  private Expset sets;
  private Runnable library;
  private Function<List<String[]>, Long> pipeline;

  private static final class EventLoops {
    static final ClientResources SHARED = ClientResources.create();
  }

  private record Keyword(byte[] getBytes) implements ProtocolKeyword {}

  /** An event, as the protocol has it. */
  record Observed(
      String kind,
      String helper,
      String key,
      String member,
      Long waited,
      String node,
      String error) {}

  Client(String flavour, Request request) throws Exception {
    this.request = request;
    topology = request.text("topology");
    port = (int) request.number("port");
    request.ifGiven("default_timeout", () -> options.timeout(request.duration("default_timeout")));
    if (request.has("observe")) {
      options.observer(
          event ->
              observed.add(
                  new Observed(
                      event.kind().name().toLowerCase(Locale.ROOT),
                      event.helper(),
                      event.key(),
                      event.member(),
                      event.waited() == null ? null : event.waited().toMillis(),
                      event.node(),
                      event.error() == null ? null : Driver.message(event.error()))));
    }
    switch (flavour) {
      case "jedis" -> jedis();
      case "lettuce" -> lettuce();
      case "spring" -> spring();
      default -> throw new IllegalArgumentException("unknown flavour " + flavour);
    }
  }

  Expset sets() {
    return sets;
  }

  List<Observed> observed() {
    return observed;
  }

  /** Sends ADDs without the package, and counts the 1s. */
  Function<List<String[]>, Long> pipeline() {
    return pipeline;
  }

  @Override
  public void close() {
    sets.close();
    library.run();
  }

  @SuppressWarnings("deprecation") // The oldest Jedis has only these classes.
  private void jedis() throws Exception {
    var builder = jedisSettings().user(request.text("username")).password(request.text("password"));
    request.ifGiven("db", () -> builder.database((int) request.number("db")));
    JedisClientConfig config = builder.build();
    JedisClientConfig sentinel =
        jedisSettings().password(request.text("sentinel_password")).build();
    var address = new HostAndPort(HOST, port);
    if (OLDEST && topology.equals("sentinel")) {
      var pool = new JedisSentinelPool(PRIMARY, Set.of(address), config, sentinel);
      try (var jedis = pool.getResource()) {
        jedis.ping();
      }
      sets = JedisExpset.create(pool, options);
      library = pool::close;
      return;
    }
    Object made =
        switch (topology) {
          case "cluster" ->
              OLDEST
                  ? (Object) new JedisCluster(Set.of(address), config)
                  : (Object)
                      RedisClusterClient.builder()
                          .nodes(Set.of(address))
                          .clientConfig(config)
                          .build();
          case "sentinel" ->
              RedisSentinelClient.builder()
                  .masterName(PRIMARY)
                  .sentinels(Set.of(address))
                  .clientConfig(config)
                  .sentinelClientConfig(sentinel)
                  .build();
          default ->
              OLDEST
                  ? Class.forName("redis.clients.jedis.JedisPooled")
                      .getConstructor(HostAndPort.class, JedisClientConfig.class)
                      .newInstance(address, config)
                  : RedisClient.builder().hostAndPort(address).clientConfig(config).build();
        };
    var client = (UnifiedJedis) made;
    client.ping();
    sets = JedisExpset.create(client, options);
    library = client::close;
    pipeline =
        batch -> {
          try (var commands = client.pipelined()) {
            var replies =
                batch.stream().map(words -> commands.sendCommand(() -> ADD, words)).toList();
            commands.sync();
            return replies.stream().filter(reply -> reply.get().equals(1L)).count();
          }
        };
  }

  @SuppressWarnings("deprecation")
  private DefaultJedisClientConfig.Builder jedisSettings()
      throws GeneralSecurityException, IOException {
    var builder = DefaultJedisClientConfig.builder();
    request.ifGiven("timeout", () -> builder.socketTimeoutMillis((int) request.number("timeout")));
    if (request.has("ca")) {
      KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
      store.load(null);
      try (var file = new FileInputStream(request.text("ca"))) {
        store.setCertificateEntry(
            "ca", CertificateFactory.getInstance("X.509").generateCertificate(file));
      }
      var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
      trust.init(store);
      SSLContext context = SSLContext.getInstance("TLS");
      context.init(null, trust.getTrustManagers(), null);
      builder.ssl(true).sslSocketFactory(context.getSocketFactory());
    }
    return builder;
  }

  private void lettuce() {
    var builder = RedisURI.Builder.redis(HOST, port);
    if (topology.equals("sentinel")) {
      var sentinel = RedisURI.Builder.redis(HOST, port).withSsl(request.has("ca"));
      request.ifGiven(
          "sentinel_password",
          () -> sentinel.withPassword(request.text("sentinel_password").toCharArray()));
      builder = RedisURI.builder().withSentinel(sentinel.build()).withSentinelMasterId(PRIMARY);
    }
    if (request.has("db")) {
      builder.withDatabase((int) request.number("db"));
    }
    if (request.has("timeout")) {
      builder.withTimeout(request.duration("timeout"));
    }
    if (request.has("password")) {
      builder.withAuthentication(
          Objects.requireNonNullElse(request.text("username"), "default"),
          request.text("password"));
    }
    RedisURI uri = builder.withSsl(request.has("ca")).build();
    if (topology.equals("cluster")) {
      var client = io.lettuce.core.cluster.RedisClusterClient.create(EventLoops.SHARED, uri);
      request.ifGiven(
          "ca", () -> client.setOptions(ClusterClientOptions.builder(trusting()).build()));
      client.connect().sync().ping();
      sets = LettuceExpset.create(client, options);
      library = client::shutdown;
      return;
    }
    var client = io.lettuce.core.RedisClient.create(EventLoops.SHARED, uri);
    request.ifGiven("ca", () -> client.setOptions(trusting()));
    var connection = client.connect();
    connection.sync().ping();
    sets = LettuceExpset.create(client, uri, options);
    library = client::shutdown;
    pipeline = batch -> count(connection, batch);
  }

  private void spring() {
    RedisConfiguration servers =
        switch (topology) {
          case "cluster" -> new RedisClusterConfiguration(List.of(HOST + ":" + port));
          case "sentinel" -> new RedisSentinelConfiguration(PRIMARY, Set.of(HOST + ":" + port));
          default -> new RedisStandaloneConfiguration(HOST, port);
        };
    if (servers instanceof RedisSentinelConfiguration sentinels) {
      sentinels.setSentinelPassword(RedisPassword.of(request.text("sentinel_password")));
    }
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
    request.ifGiven("ca", () -> settings.clientOptions(trusting()).useSsl());
    var factory = new LettuceConnectionFactory(servers, settings.build());
    factory.afterPropertiesSet();
    try (var connection = factory.getConnection()) {
      connection.ping();
    }
    sets = SpringExpset.create(factory, options);
    library = factory::destroy;
    pipeline =
        batch -> {
          try (var connection =
              ((io.lettuce.core.RedisClient) factory.getRequiredNativeClient()).connect()) {
            return count(connection, batch);
          }
        };
  }

  private ClientOptions trusting() {
    return ClientOptions.builder()
        .sslOptions(SslOptions.builder().trustManager(new File(request.text("ca"))).build())
        .build();
  }

  private static long count(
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
