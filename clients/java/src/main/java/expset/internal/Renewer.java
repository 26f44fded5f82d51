package expset.internal;

import static expset.internal.Moment.SECOND;
import static expset.internal.Moment.now;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeMap;

/** The one timer of all holds. Those that are due together are renewed in one write. */
final class Renewer {
  private final TreeMap<Long, Set<Holding>> due = new TreeMap<>();
  private final Loop.Timer timer;
  private Moment asleepSince;
  private long wakeAt;

  Renewer(Loop loop) {
    timer = loop.new Timer();
  }

  void schedule(Holding hold, long time) {
    remove(hold);
    hold.dueAt = time;
    due.computeIfAbsent(time, first -> new HashSet<>()).add(hold);
    if (!timer.isSet() || time < wakeAt) {
      sleep();
    }
  }

  void remove(Holding hold) {
    due.computeIfPresent(hold.dueAt, (same, all) -> all.remove(hold) && all.isEmpty() ? null : all);
  }

  List<Holding> holds() {
    return due.values().stream().flatMap(Set::stream).toList();
  }

  /** For a second at most, since a timer does not count the time of a suspension. */
  private void sleep() {
    if (!timer.isSet()) {
      asleepSince = Moment.current();
    }
    wakeAt = Math.min(due.firstKey(), now() + SECOND);
    timer.set(wakeAt - now(), this::wake);
  }

  private void wake() {
    long now = now();
    if (asleepSince.age() > now - asleepSince.nanos() + SECOND) {
      holds().forEach(Holding::beat);
    }
    while (!due.isEmpty() && due.firstKey() <= now) {
      due.pollFirstEntry().getValue().forEach(Holding::beat);
    }
    if (!due.isEmpty()) {
      sleep();
    }
  }
}
