package example;

import expset.junit.ExpsetExtension;
import expset.junit.ExpsetServer;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;

/** The service without its schedule, on a real server that is emptied before each test. */
@SpringBootTest(
    webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT,
    properties = "report.cron=-")
@ExtendWith(ExpsetExtension.class)
abstract class ServiceTest {
  @DynamicPropertySource
  static void redis(DynamicPropertyRegistry properties) {
    properties.add("spring.data.redis.url", ExpsetServer.shared()::url);
  }
}
