package example;

import expset.Expset;
import expset.Watch;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.scheduling.annotation.EnableScheduling;

/** The service. Its {@code Expset} bean is auto-configured from the settings of Redis. */
@SpringBootApplication
@EnableScheduling
public class Application {
  public static void main(String[] arguments) {
    SpringApplication.run(Application.class, arguments);
  }

  /** A copy of the set in this instance's memory, which the server keeps up to date. */
  @Bean
  Watch activeUsers(Expset sets) throws InterruptedException {
    return sets.watch("active", change -> {});
  }
}
