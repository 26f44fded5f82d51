package expset.internal;

import expset.Change;
import expset.WatchListener;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;

/**
 * A watched set as its listener knows it. It changes on the listeners' thread, outside the loop.
 */
public final class View {
  private final Map<String, Optional<String>> members = new LinkedHashMap<>();
  private final WatchListener listener;
  volatile boolean closed;

  View(WatchListener listener) {
    this.listener = listener;
  }

  public synchronized Map<String, Optional<String>> members() {
    return Collections.unmodifiableMap(new LinkedHashMap<>(members));
  }

  void begin(Map<String, Optional<String>> first) {
    synchronized (this) {
      members.putAll(first);
    }
    listener.onSnapshot(first);
  }

  /** Gives the difference as changes. */
  void catchUp(Map<String, Optional<String>> current) {
    Map<String, Optional<String>> before = members();
    before.forEach(
        (member, value) -> {
          if (!current.containsKey(member)) {
            found(Change.Kind.LEFT, member, value);
          }
        });
    current.forEach(
        (member, value) -> {
          if (!value.equals(before.get(member))) {
            found(
                before.containsKey(member) ? Change.Kind.UPDATED : Change.Kind.JOINED,
                member,
                value);
          }
        });
  }

  void apply(Change change) {
    synchronized (this) {
      if (change.kind() == Change.Kind.LEFT) {
        members.remove(change.member());
      } else {
        members.put(change.member(), change.value());
      }
    }
    tell(each -> each.onChange(change));
  }

  void tell(Consumer<WatchListener> news) {
    if (!closed) {
      Loop.guard(() -> news.accept(listener));
    }
  }

  private void found(Change.Kind kind, String member, Optional<String> value) {
    apply(new Change(kind, member, value, Optional.empty(), Optional.empty()));
  }
}
