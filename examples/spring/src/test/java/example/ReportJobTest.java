package example;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import expset.Expset;
import expset.junit.ExpsetExtension;
import expset.junit.ExpsetServer;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.time.Clock;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.task.ThreadPoolTaskSchedulerCustomizer;
import org.springframework.context.ConfigurableApplicationContext;

/** Two instances, one with a clock that is 300 ms behind, and a job every second. */
@ExtendWith(ExpsetExtension.class)
class ReportJobTest {
  private static final Duration DEADLINE = Duration.ofSeconds(60);
  private static final Duration AT_LEAST = Duration.ofMillis(600);

  @Test
  void eachTickRunsOnceAndTheOtherInstanceTakesOver(ExpsetServer server) {
    try (var late = instance(server, Duration.ofMillis(-300))) {
      try (var early = instance(server, Duration.ZERO)) {
        await().atMost(DEADLINE).until(() -> calls(early, "granted") >= 2);
        await().atMost(DEADLINE).until(() -> calls(late, "refused") >= 1);
      }
      long before = calls(late, "granted");
      await().atMost(DEADLINE).until(() -> calls(late, "granted") > before);

      // A report is named by its token, which is the time of its grant in microseconds.
      List<Long> grants =
          late.getBean(Expset.class).members("reports").stream()
              .map(token -> Long.parseLong(token) / 1000)
              .sorted()
              .toList();
      assertThat(grants).hasSizeGreaterThanOrEqualTo(2);
      for (int i = 1; i < grants.size(); i++) {
        assertThat(grants.get(i) - grants.get(i - 1)).isGreaterThan(AT_LEAST.toMillis() - 10);
      }
    }
  }

  private static ConfigurableApplicationContext instance(ExpsetServer server, Duration offset) {
    ThreadPoolTaskSchedulerCustomizer clock =
        scheduler -> scheduler.setClock(Clock.offset(Clock.systemUTC(), offset));
    return new SpringApplicationBuilder(Application.class)
        .web(WebApplicationType.NONE)
        .initializers(context -> context.getBeanFactory().registerSingleton("clock", clock))
        .run(
            "--spring.data.redis.url=" + server.url(),
            "--report.cron=* * * * * *",
            "--report.at-least=" + AT_LEAST);
  }

  private static long calls(ConfigurableApplicationContext instance, String outcome) {
    var metrics = instance.getBean(MeterRegistry.class);
    Timer calls = metrics.find("expset.calls").tag("outcome", outcome).timer();
    return calls == null ? 0 : calls.count();
  }
}
