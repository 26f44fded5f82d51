package expset.spring;

import expset.Expset;
import expset.ExpsetException;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnExpression;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.boot.health.contributor.AbstractHealthIndicator;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** The health indicator {@code expset}, which is down unless the server answers with the module. */
@AutoConfiguration(after = ExpsetAutoConfiguration.class)
@ConditionalOnSingleCandidate(Expset.class)
@ConditionalOnMissingBean(name = {"expsetHealthIndicator", "expsetHealthContributor"})
@ConditionalOnExpression(
    "${management.health.expset.enabled:${management.health.defaults.enabled:true}}")
public final class ExpsetHealthAutoConfiguration {
  private static final String FAILED = "The expset health check failed";

  ExpsetHealthAutoConfiguration() {}

  private static void check(Expset sets) {
    try {
      // A read that a module too old for this package does not know either.
      sets.waiters("expset:health");
    } catch (ExpsetException failure) {
      // The server checks permissions only for a command that it knows.
      if (!failure.getMessage().startsWith("NOPERM")) {
        throw failure;
      }
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(HealthIndicator.class)
  static class OnBoot4 {
    @Bean
    HealthIndicator expsetHealthIndicator(Expset sets) {
      return new AbstractHealthIndicator(FAILED) {
        @Override
        protected void doHealthCheck(Health.Builder health) {
          check(sets);
          health.up();
        }
      };
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(org.springframework.boot.actuate.health.HealthIndicator.class)
  @ConditionalOnMissingClass("org.springframework.boot.health.contributor.HealthIndicator")
  static class OnBoot3 {
    @Bean
    org.springframework.boot.actuate.health.HealthIndicator expsetHealthIndicator(Expset sets) {
      return new org.springframework.boot.actuate.health.AbstractHealthIndicator(FAILED) {
        @Override
        protected void doHealthCheck(
            org.springframework.boot.actuate.health.Health.Builder health) {
          check(sets);
          health.up();
        }
      };
    }
  }
}
