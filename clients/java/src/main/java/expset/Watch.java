package expset;

import expset.internal.Watching;
import java.util.Map;
import java.util.Optional;

/** A copy of a set that follows its changes until it is closed. It is thread-safe. */
public final class Watch implements AutoCloseable {
  private final Watching watching;

  Watch(Watching watching) {
    this.watching = watching;
  }

  /** The key that is watched. */
  public String key() {
    return watching.key;
  }

  /** A copy of the members and their values, as of the last change that the listener was given. */
  public Map<String, Optional<String>> members() {
    return watching.view.members();
  }

  /** Why {@link #members} may be out of date, or empty while it is right. */
  public Optional<ExpsetException> trouble() {
    return Optional.ofNullable(watching.trouble());
  }

  /** Stops following. A call of the listener that has begun may still finish. */
  @Override
  public void close() {
    watching.stop();
  }
}
