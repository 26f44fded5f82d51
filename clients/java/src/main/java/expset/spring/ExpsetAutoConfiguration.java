package expset.spring;

import expset.Expset;
import expset.ExpsetOptions;
import expset.SpringExpset;
import io.micrometer.core.instrument.MeterRegistry;
import java.time.Duration;
import java.util.List;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.core.env.Environment;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/** An {@link Expset} bean on the application's own Redis settings, for Spring Boot 3.4 to 4. */
@AutoConfiguration(
    afterName = {
      "org.springframework.boot.autoconfigure.data.redis.RedisAutoConfiguration",
      "org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration"
    })
@ConditionalOnClass(RedisConnectionFactory.class)
public final class ExpsetAutoConfiguration {
  ExpsetAutoConfiguration() {}

  @Bean
  @ConditionalOnMissingBean
  @ConditionalOnSingleCandidate(RedisConnectionFactory.class)
  Expset expset(
      RedisConnectionFactory factory,
      Environment environment,
      ObjectProvider<ExpsetObserver> observerBeans) {
    var options = new ExpsetOptions();
    Binder.get(environment).bind("expset.timeout", Duration.class).ifBound(options::timeout);
    List<ExpsetObserver> observers = observerBeans.orderedStream().toList();
    options.observer(event -> observers.forEach(observer -> observer.observe(event)));
    return SpringExpset.create(factory, options);
  }

  @Bean(ExpsetShutdown.BEAN_NAME)
  @ConditionalOnBean(RedisConnectionFactory.class)
  ExpsetShutdown expsetShutdown(ConfigurableApplicationContext context) {
    return new ExpsetShutdown(context);
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(MeterRegistry.class)
  static class WithMicrometer {
    /** It comes first, so that an observer that throws costs no metric. */
    @Bean
    @Order(Ordered.HIGHEST_PRECEDENCE)
    @ConditionalOnMissingBean(ExpsetMetrics.class)
    ExpsetObserver expsetMetrics(ObjectProvider<MeterRegistry> registries) {
      MeterRegistry registry = registries.getIfUnique();
      return registry == null ? event -> {} : new ExpsetMetrics(registry);
    }
  }
}
