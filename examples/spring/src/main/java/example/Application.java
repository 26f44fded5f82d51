package example;

import expset.Expset;
import expset.SpringExpset;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/** The service. Its one bean shares the connection settings of Spring Data Redis. */
@SpringBootApplication
public class Application {
  public static void main(String[] arguments) {
    SpringApplication.run(Application.class, arguments);
  }

  @Bean
  Expset expset(RedisConnectionFactory factory) {
    return SpringExpset.create(factory);
  }
}
