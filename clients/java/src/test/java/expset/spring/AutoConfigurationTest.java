package expset.spring;

import static expset.Servers.TTL;
import static expset.Servers.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import expset.Event;
import expset.Expset;
import expset.HoldLostException;
import expset.Lease;
import expset.ModuleNotLoadedException;
import expset.Servers;
import expset.SpringExpset;
import expset.UnavailableException;
import expset.junit.ExpsetExtension;
import expset.junit.ExpsetServer;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.test.util.ReflectionTestUtils;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.Protocol;

/** Applications that only have the jar on their class path. */
@Timeout(120)
@ExtendWith(ExpsetExtension.class)
class AutoConfigurationTest {
  private static final ExpsetServer SERVER = ExpsetServer.shared();

  private final ApplicationContextRunner application = applicationOn(SERVER.port());

  @Configuration(proxyBeanMethods = false)
  @EnableAutoConfiguration
  static class Application {}

  @Configuration(proxyBeanMethods = false)
  static class ByHand {
    @Bean
    LettuceConnectionFactory factory() {
      var factory = new LettuceConnectionFactory(SERVER.host(), SERVER.port());
      factory.setPhase(100);
      return factory;
    }

    @Bean
    Expset own(RedisConnectionFactory factory) {
      return SpringExpset.create(factory);
    }
  }

  static ApplicationContextRunner applicationOn(int port) {
    return new ApplicationContextRunner()
        .withUserConfiguration(Application.class)
        .withPropertyValues(
            "spring.data.redis.host=" + Servers.HOST,
            "spring.data.redis.port=" + port,
            "spring.data.redis.repositories.enabled=false",
            // Spring Integration's own takes long to start, and no test here needs it.
            "spring.autoconfigure.exclude="
                + "org.springframework.boot.autoconfigure.integration.IntegrationAutoConfiguration");
  }

  @ParameterizedTest
  @ValueSource(strings = {"lettuce", "jedis"})
  void usesTheApplicationsSettingsAndReleasesAtShutdown(String library) {
    try (var redis = connect()) {
      redis.select(3);
      redis.aclSetUser("shop", "on", ">secret", "~jobs", "+@all");
      application
          .withPropertyValues(
              "spring.data.redis.client-type=" + library,
              "spring.data.redis.timeout=60s",
              "spring.data.redis.database=3",
              "spring.data.redis.username=shop",
              "spring.data.redis.password=secret")
          .run(
              context -> {
                context.getBean(Expset.class).lock("jobs", "leader", TTL);
                assertThat(redis.exists("jobs")).isTrue();
                assertThat(redis.clientList()).contains("user=shop");
                assertThat(health(context)).startsWith("UP");
              });
      assertThat(redis.exists("jobs")).isFalse();
    }
  }

  @Test
  void aBeanMadeByHandTakesItsPlaceAndReleasesAtShutdownToo() {
    new ApplicationContextRunner()
        .withUserConfiguration(ByHand.class, Application.class)
        .run(
            context -> {
              assertThat(context.getBeanNamesForType(Expset.class)).containsExactly("own");
              context.getBean(Expset.class).lock("jobs", "leader", TTL);
              assertThat(health(context)).startsWith("UP");
            });
    try (var redis = connect()) {
      assertThat(redis.exists("jobs")).isFalse();
    }
  }

  /** Spring's test framework does this to the contexts that it caches. */
  @ParameterizedTest
  @ValueSource(strings = {"lettuce", "jedis"})
  void survivesAStopAndAStart(String library) {
    application
        .withPropertyValues("spring.data.redis.client-type=" + library)
        .run(
            context -> {
              Expset sets = context.getBean(Expset.class);
              Lease lease = sets.lock("jobs", "leader", TTL);
              assertThat(sets.card("jobs")).isOne();
              context.stop();
              context.start();
              assertThat(sets.card("jobs")).isOne();
              lease.close();
              assertThat(sets.card("jobs")).isZero();
            });
  }

  @Test
  void withoutTheModuleItStartsAndIsNotHealthy() throws Exception {
    try (var servers = new Servers("single", "--no-module")) {
      applicationOn(servers.port())
          .run(
              context ->
                  assertThat(health(context))
                      .startsWith("DOWN")
                      .contains(ModuleNotLoadedException.class.getName()));
    }
  }

  @Test
  void withoutAServerItStartsAndTimesOutAsConfigured() {
    ExpsetServer gone = ExpsetServer.start();
    gone.close();
    var events = new LinkedBlockingQueue<Event>();
    applicationOn(gone.port())
        .withPropertyValues("expset.timeout=50ms")
        .withBean(ExpsetObserver.class, () -> events::add)
        .run(
            context -> {
              assertThat(health(context)).startsWith("DOWN");
              assertThatThrownBy(() -> context.getBean(Expset.class).lock("jobs", "job", TTL))
                  .isInstanceOf(UnavailableException.class);
              assertThat(events.take().waited().toSeconds()).as("the default is 10").isLessThan(10);
            });
  }

  @Test
  void reportsToMicrometerAndToObservers() {
    var registry = new SimpleMeterRegistry();
    var heard = new CompletableFuture<Event>();
    application
        .withBean(MeterRegistry.class, () -> registry)
        .withBean(ExpsetObserver.class, () -> heard::complete)
        .run(
            context -> {
              Expset sets = context.getBean(Expset.class);
              var losses = registry.get("expset.losses").tag("helper", "lock").counter();
              Lease lease = sets.lock("jobs", "job", TTL);
              assertThat(heard.join().member()).isEqualTo("job");
              sets.tryLock("jobs", "job", TTL);
              sets.tryLock("jobs", "job", TTL);
              eventually(() -> calls(registry, "granted") == 1 && calls(registry, "refused") == 2);

              sets.watch("jobs", change -> {});
              SERVER.flush();
              assertThatThrownBy(lease::close).isInstanceOf(HoldLostException.class);
              eventually(() -> losses.count() == 1);
              eventually(() -> registry.get("expset.snapshots").counter().count() > 0);
              try (var redis = connect()) {
                redis.sendCommand(Protocol.Command.CLIENT, "KILL", "TYPE", "normal");
              }
              eventually(() -> registry.get("expset.reconnects").counter().count() > 0);
            });
  }

  @Test
  void staysOutOfTheWay() {
    application
        .withPropertyValues("management.health.expset.enabled=false")
        .withClassLoader(new FilteredClassLoader(MeterRegistry.class))
        .run(
            context ->
                assertThat(context)
                    .hasSingleBean(Expset.class)
                    .doesNotHaveBean("expsetHealthIndicator")
                    .doesNotHaveBean(ExpsetObserver.class));
    application
        .withClassLoader(new FilteredClassLoader("org.springframework.data.redis"))
        .run(context -> assertThat(context).hasNotFailed().doesNotHaveBean(Expset.class));
  }

  /** Its type differs between Spring Boot 3 and 4. */
  private static String health(ApplicationContext context) {
    Object health =
        ReflectionTestUtils.invokeMethod(context.getBean("expsetHealthIndicator"), "health");
    return health.toString();
  }

  private static long calls(MeterRegistry registry, String outcome) {
    return registry.timer("expset.calls", "helper", "lock", "outcome", outcome).count();
  }

  private static Jedis connect() {
    return new Jedis(SERVER.host(), SERVER.port(), 60_000);
  }
}
