package expset.spring;

import expset.Expset;
import org.springframework.context.ApplicationListener;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.SmartLifecycle;
import org.springframework.context.event.ContextClosedEvent;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/**
 * Closes the {@code Expset} beans just before the connection factories stop. Spring's own closing
 * of beans comes after that, when no release can be sent any more.
 */
final class ExpsetShutdown implements SmartLifecycle, ApplicationListener<ContextClosedEvent> {
  static final String BEAN_NAME = "expsetShutdown";

  private final ConfigurableApplicationContext context;
  private volatile boolean running;
  private volatile boolean closing;

  ExpsetShutdown(ConfigurableApplicationContext context) {
    this.context = context;
  }

  /** The factories' own phase. The web server, schedulers and listeners have stopped by then. */
  @Override
  public int getPhase() {
    return 0;
  }

  @Override
  public void start() {
    // Whatever the phases, Spring stops a bean's dependents before the bean.
    for (String factory : context.getBeanNamesForType(RedisConnectionFactory.class)) {
      context.getBeanFactory().registerDependentBean(factory, BEAN_NAME);
    }
    running = true;
  }

  @Override
  public void onApplicationEvent(ContextClosedEvent event) {
    // A child context's events come here too.
    closing |= event.getApplicationContext() == context;
  }

  @Override
  public boolean supportsAsyncExecution() {
    return false;
  }

  @Override
  public void stop() {
    running = false;
    // A context that is only stopped, as between tests, may start again. A closed Expset cannot.
    if (!closing) {
      return;
    }
    for (String name : context.getBeanNamesForType(Expset.class)) {
      if (context.getBeanFactory().getSingleton(name) instanceof Expset sets) {
        sets.close();
      }
    }
  }

  @Override
  public boolean isRunning() {
    return running;
  }
}
