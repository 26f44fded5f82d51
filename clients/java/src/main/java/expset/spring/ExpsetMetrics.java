package expset.spring;

import expset.Event;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.List;
import java.util.Locale;

/** Reports events to Micrometer. Keys and members are no tags, since they are without number. */
public final class ExpsetMetrics implements ExpsetObserver {
  private final MeterRegistry registry;
  private final Counter reconnects;
  private final Counter snapshots;

  /** Registers the counters at zero, so that an alert sees their first rise. */
  public ExpsetMetrics(MeterRegistry registry) {
    this.registry = registry;
    reconnects = registry.counter("expset.reconnects");
    snapshots = registry.counter("expset.snapshots");
    List.of("hold", "lock", "semaphore").forEach(this::losses);
  }

  @Override
  public void observe(Event event) {
    switch (event.kind()) {
      case LOST -> losses(event.helper()).increment();
      case RECONNECTED -> reconnects.increment();
      case SNAPSHOT -> snapshots.increment();
      default -> {
        String outcome = event.kind().name().toLowerCase(Locale.ROOT);
        registry
            .timer("expset.calls", "helper", event.helper(), "outcome", outcome)
            .record(event.waited());
      }
    }
  }

  private Counter losses(String helper) {
    return registry.counter("expset.losses", "helper", helper);
  }
}
