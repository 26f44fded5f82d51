package expset;

import java.time.Duration;
import java.util.function.Consumer;

/** The settings of an {@link Expset}. */
public final class ExpsetOptions {
  Duration timeout;
  Consumer<? super Event> observer;

  /** How long a helper tries to reach the server. The default is 5 s for reserve, and else 10 s. */
  public ExpsetOptions timeout(Duration time) {
    timeout = Options.positive("timeout", time);
    return this;
  }

  /** Hears of what the helpers do. It runs on the package's own threads, so it must be quick. */
  public ExpsetOptions observer(Consumer<? super Event> listener) {
    observer = listener;
    return this;
  }
}
