package expset.spring;

import static expset.Servers.TTL;
import static expset.Servers.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import expset.Expset;
import expset.junit.ExpsetExtension;
import expset.junit.ExpsetServer;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.event.EventListener;
import org.springframework.integration.leader.event.AbstractLeaderEvent;
import org.springframework.integration.leader.event.OnGrantedEvent;
import org.springframework.integration.leader.event.OnRevokedEvent;
import org.springframework.integration.support.leader.LockRegistryLeaderInitiator;
import org.springframework.integration.support.locks.LockRegistry;
import org.springframework.integration.util.CheckedCallable;

@Timeout(120)
@ExtendWith(ExpsetExtension.class)
@SuppressWarnings({"rawtypes", "unchecked"}) // Spring Integration 6 has no type argument.
class ExpsetLockRegistryTest {
  private final ApplicationContextRunner application =
      AutoConfigurationTest.applicationOn(ExpsetServer.shared().port());

  @Configuration(proxyBeanMethods = false)
  static class Election {
    final LinkedBlockingQueue<AbstractLeaderEvent> events = new LinkedBlockingQueue<>();

    @Bean
    LockRegistry locks(Expset sets) {
      return new ExpsetLockRegistry(sets, "locks", Duration.ofSeconds(6), options -> {});
    }

    @Bean
    LockRegistryLeaderInitiator initiator(LockRegistry locks) {
      return new LockRegistryLeaderInitiator(locks);
    }

    @EventListener
    void note(AbstractLeaderEvent event) {
      events.add(event);
    }
  }

  @Test
  void executeLockedNestsAndExcludes() {
    application.run(
        context -> {
          Expset sets = context.getBean(Expset.class);
          LockRegistry locks = new ExpsetLockRegistry(sets, "locks");
          CheckedCallable inner = () -> sets.members("locks");
          CheckedCallable outer = () -> locks.executeLocked("order-7", inner);
          assertThat(locks.executeLocked("order-7", outer)).isEqualTo(List.of("order-7"));
          assertThat(sets.card("locks")).isZero();

          sets.lock("locks", "order-7", TTL);
          assertThatThrownBy(() -> locks.executeLocked("order-7", Duration.ofMillis(20), inner))
              .isInstanceOf(TimeoutException.class);
          assertThatThrownBy(() -> locks.obtain(new Object()))
              .hasMessageContaining("must be a String");
        });
  }

  @Test
  void aLeaderStepsDownAtShutdownAndWhenItsLeaseIsLost() {
    var candidate = application.withUserConfiguration(Election.class);
    candidate.run(
        first -> {
          assertThat(first.getBean(Election.class).events.take())
              .isInstanceOf(OnGrantedEvent.class);
          candidate.run(
              second -> {
                var events = second.getBean(Election.class).events;
                Expset sets = second.getBean(Expset.class);
                eventually(() -> !sets.waiters("locks").isEmpty());
                assertThat(events).isEmpty();
                first.close();
                assertThat(events.take()).isInstanceOf(OnGrantedEvent.class);

                ExpsetServer.shared().flush();
                assertThat(events.take()).isInstanceOf(OnRevokedEvent.class);
                assertThat(events.take()).isInstanceOf(OnGrantedEvent.class);
              });
        });
  }
}
