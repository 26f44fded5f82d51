package expset;

import static expset.Background.now;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** Wakes each hold when it is due. Times are rounded, so that renewals go out in batches. */
final class Heartbeat {
  private final Map<Long, Set<Hold>> beats = new HashMap<>();

  /** Wakes the hold at that time, or up to {@code slack} sooner, and returns when. */
  synchronized long add(Hold hold, long time, long slack) {
    long rounded = time & -Long.highestOneBit(slack);
    long at = rounded > now() ? rounded : time;
    beats.computeIfAbsent(at, this::plan).add(hold);
    return at;
  }

  synchronized void remove(Hold hold, long at) {
    Set<Hold> holds = beats.get(at);
    if (holds != null) {
      holds.remove(hold);
    }
  }

  private Set<Hold> plan(long at) {
    Background.after(at - now(), () -> take(at).forEach(Hold::beat));
    return new HashSet<>();
  }

  private synchronized Set<Hold> take(long at) {
    return beats.remove(at);
  }
}
