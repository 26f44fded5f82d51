import expset.Expset;
import expset.JedisExpset;
import expset.Lease;
import expset.LeaseOptions;
import expset.LettuceExpset;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisURI;
import io.lettuce.core.SslOptions;
import java.security.GeneralSecurityException;
import java.time.Duration;
import javax.net.ssl.SSLContext;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.RedisClient;

/** One lock, through a client with its default settings. Each has a ttl of 30 s and is renewed. */
record Contender(String name, Lock lock, Runnable shutdown) {
  /** Waits for the lock, runs the block, and releases it. */
  interface Lock {
    void around(Runnable block) throws InterruptedException;
  }

  static Contender redisson(Server server) {
    var config = new Config();
    config.useSingleServer().setAddress(server.url());
    config.setSslTrustManagerFactory(server.trust);
    RedissonClient client = Redisson.create(config);
    RLock lock = client.getLock("redisson");
    return new Contender(
        "Redisson",
        block -> {
          lock.lockInterruptibly();
          try {
            block.run();
          } finally {
            lock.unlock();
          }
        },
        client::shutdown);
  }

  static Contender lettuce(Server server) {
    var client = io.lettuce.core.RedisClient.create();
    if (server.trust != null) {
      client.setOptions(
          ClientOptions.builder()
              .sslOptions(SslOptions.builder().trustManager(server.trust).build())
              .build());
    }
    return of(
        "Lettuce", LettuceExpset.create(client, RedisURI.create(server.url())), client::shutdown);
  }

  @SuppressWarnings("deprecation") // Its SslOptions take only files.
  static Contender jedis(Server server) throws GeneralSecurityException {
    var config = DefaultJedisClientConfig.builder();
    if (server.trust != null) {
      SSLContext context = SSLContext.getInstance("TLS");
      context.init(null, server.trust.getTrustManagers(), null);
      config.ssl(true).sslSocketFactory(context.getSocketFactory());
    }
    var client =
        RedisClient.builder()
            .hostAndPort("127.0.0.1", server.port)
            .clientConfig(config.build())
            .build();
    return of("Jedis", JedisExpset.create(client), client::close);
  }

  private static Contender of(String name, Expset sets, Runnable shutdown) {
    var options = new LeaseOptions().waitUpTo(Expset.FOREVER);
    return new Contender(
        name,
        block -> {
          try (Lease lease = sets.lock("locks", name, Duration.ofSeconds(30), options)) {
            block.run();
          }
        },
        () -> {
          sets.close();
          shutdown.run();
        });
  }
}
