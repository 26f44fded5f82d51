package expset.spring;

import expset.Event;

/** A bean of this type hears of what the auto-configured {@code Expset} does. */
@FunctionalInterface
public interface ExpsetObserver {
  /** Runs on the package's own threads, so it must be quick. */
  void observe(Event event);
}
