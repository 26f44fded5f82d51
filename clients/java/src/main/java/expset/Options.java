package expset;

import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Options that go to the server as they are. It checks that they fit the command and each other.
 */
abstract class Options {
  private final Map<String, List<Object>> given = new LinkedHashMap<>();

  final void put(String word, Object... arguments) {
    given.put(word, List.of(word, List.of(arguments)));
  }

  final boolean has(String word) {
    return given.containsKey(word);
  }

  final List<Object> words() {
    return List.copyOf(given.values());
  }

  static Duration notNegative(String name, Duration time) {
    if (time.isNegative()) {
      throw new IllegalArgumentException(name + " is negative: " + time);
    }
    return time;
  }

  static Duration positive(String name, Duration time) {
    if (notNegative(name, time).isZero()) {
      throw new IllegalArgumentException(name + " is zero");
    }
    return time;
  }

  /** Checks a time that the server would refuse only when it is too late to tell the caller. */
  static Duration ttl(String name, Duration time) {
    if (notNegative(name, time).getSeconds() >= 1_000_000_000) {
      throw new IllegalArgumentException(name + " must be under 10^9 seconds: " + time);
    }
    return time;
  }
}
