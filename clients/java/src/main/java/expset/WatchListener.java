package expset;

import java.util.Map;
import java.util.Optional;

/**
 * Hears of a watched set. All watches of one {@link Expset} share one thread for this, so return
 * soon.
 */
@FunctionalInterface
public interface WatchListener {
  /** A member joined, left or got a new value. */
  void onChange(Change change);

  /**
   * The members at the start. It is called once, before any change and before the watch is
   * returned.
   */
  default void onSnapshot(Map<String, Optional<String>> members) {}

  /** The watch may be out of date, and goes on trying. It is logged too. */
  default void onTrouble(ExpsetException trouble) {}

  /** The watch is right again, and what it missed has been given as changes. */
  default void onRecovery() {}
}
