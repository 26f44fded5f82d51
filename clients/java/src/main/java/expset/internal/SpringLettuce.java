package expset.internal;

import expset.ExpsetException;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisCredentialsProvider;
import io.lettuce.core.RedisURI;
import io.lettuce.core.StaticCredentialsProvider;
import io.lettuce.core.api.StatefulConnection;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.codec.ByteArrayCodec;
import java.nio.charset.StandardCharsets;
import java.util.function.Function;
import java.util.function.Supplier;
import org.springframework.data.redis.connection.RedisConfiguration;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisNode;
import org.springframework.data.redis.connection.RedisPassword;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnection;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.connection.lettuce.RedisCredentialsProviderFactory;
import org.springframework.util.StringUtils;

/** Spring Data Redis on Lettuce. */
public final class SpringLettuce {
  /** With Spring's default, which is asynchronous, Lettuce 6.4 sends SELECT before it logs in. */
  @SuppressWarnings("deprecation")
  private static final class Passwords implements RedisCredentialsProviderFactory {
    @Override
    public RedisCredentialsProvider createCredentialsProvider(RedisConfiguration configuration) {
      var given = (RedisConfiguration.WithAuthentication) configuration;
      return of(given.getUsername(), given.getPassword());
    }

    @Override
    public RedisCredentialsProvider createSentinelCredentialsProvider(
        RedisSentinelConfiguration given) {
      return of(given.getSentinelUsername(), given.getSentinelPassword());
    }

    private static RedisCredentialsProvider of(String user, RedisPassword password) {
      return new StaticCredentialsProvider(
          StringUtils.hasText(user) ? user : null, password.toOptional().orElse(null));
    }
  }

  private SpringLettuce() {}

  @SuppressWarnings("deprecation") // Spring gives the kind of credentials that Lettuce 6 has.
  public static Library library(LettuceConnectionFactory factory) {
    RedisCredentialsProviderFactory credentials =
        factory
            .getClientConfiguration()
            .getRedisCredentialsProviderFactory()
            .orElse(new Passwords());
    if (factory.getRequiredNativeClient() instanceof RedisClusterClient) {
      RedisURI settings =
          settings(factory, factory.getClusterConfiguration().getClusterNodes().iterator().next());
      settings.setCredentialsProvider(
          credentials.createCredentialsProvider(factory.getClusterConfiguration()));
      return LettuceLibrary.cluster(
          () -> (RedisClusterClient) factory.getRequiredNativeClient(), settings);
    }
    Supplier<RedisClient> client = () -> (RedisClient) factory.getRequiredNativeClient();
    RedisSentinelConfiguration sentinels = factory.getSentinelConfiguration();
    if (sentinels == null) {
      return LettuceLibrary.single(
          factory.getHostName() + ":" + factory.getPort(), () -> connect(client.get()));
    }
    RedisURI uri = settings(factory, sentinels.getSentinels().iterator().next());
    uri.setHost(null);
    uri.setDatabase(factory.getDatabase());
    uri.setSentinelMasterId(sentinels.getMaster().getName());
    uri.setCredentialsProvider(credentials.createCredentialsProvider(sentinels));
    for (RedisNode node : sentinels.getSentinels()) {
      RedisURI sentinel = settings(factory, node);
      sentinel.setCredentialsProvider(credentials.createSentinelCredentialsProvider(sentinels));
      uri.getSentinels().add(sentinel);
    }
    return LettuceLibrary.sentinel(client, uri);
  }

  @SuppressWarnings("unchecked") // The output decides the type.
  public static <T> T execute(
      RedisConnection connection, Request request, Function<Object, T> read) {
    // A template hands out a proxy, whose commands are the connection itself.
    if (!(connection.commands() instanceof LettuceConnection lettuce)) {
      throw new IllegalArgumentException(
          "only Spring's Lettuce connections take typed commands. On Jedis, use"
              + " JedisExpset.command");
    }
    return (T)
        lettuce.execute(
            new String(request.name, StandardCharsets.US_ASCII),
            new LettuceCommand<>(request, read).getOutput(),
            request.words());
  }

  private static StatefulConnection<byte[], byte[]> connect(RedisClient client) {
    try {
      return client.connect(ByteArrayCodec.INSTANCE);
    } catch (IllegalStateException failure) {
      if (!String.valueOf(failure.getMessage()).contains("RedisURI is not available")) {
        throw failure;
      }
      throw new ExpsetException(
          "a factory for a static primary and replicas does not show their addresses. Give expset a"
              + " factory for the primary alone, or use LettuceExpset.create(client, uri)",
          failure);
    }
  }

  private static RedisURI settings(LettuceConnectionFactory factory, RedisNode node) {
    LettuceClientConfiguration given = factory.getClientConfiguration();
    var builder =
        RedisURI.Builder.redis(node.getHost(), node.getPort())
            .withSsl(given.isUseSsl())
            .withVerifyPeer(given.getVerifyMode())
            .withStartTls(given.isStartTls())
            .withTimeout(given.getCommandTimeout());
    given.getClientName().ifPresent(builder::withClientName);
    return builder.build();
  }
}
