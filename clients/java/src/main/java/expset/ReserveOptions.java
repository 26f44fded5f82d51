package expset;

import java.time.Duration;
import java.util.Objects;

/** The options of {@link Expset#reserve}. */
public final class ReserveOptions {
  Duration wait = Duration.ZERO;
  Duration timeout;
  WhenDown whenDown = WhenDown.RAISE;

  /** Waits its turn for that long, which may be {@link Expset#FOREVER}. */
  public ReserveOptions waitUpTo(Duration time) {
    wait = Options.notNegative("the wait", time);
    return this;
  }

  /** How long it and its settlements try to reach the server, apart from the wait. */
  public ReserveOptions timeout(Duration time) {
    timeout = Options.positive("timeout", time);
    return this;
  }

  /** What it does after the timeout. */
  public ReserveOptions whenDown(WhenDown choice) {
    whenDown = Objects.requireNonNull(choice, "whenDown");
    return this;
  }
}
