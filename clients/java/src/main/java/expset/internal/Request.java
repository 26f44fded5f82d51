package expset.internal;

import expset.Budget;
import expset.Expset;
import expset.Text;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** A command's name and arguments, as bytes. */
public final class Request {
  final byte[] name;
  final List<byte[]> arguments = new ArrayList<>();

  /** Which argument picks the node in a cluster, or -1. */
  int keyIndex = -1;

  /** At least as many as it takes on the wire. */
  int bytes = 48;

  /** A command with no key, by its full name. */
  public Request(String name, Object... arguments) {
    this.name = Text.bytes(name);
    add(arguments);
  }

  /** One of the module's commands that start with a key. */
  public static Request of(String name, String key, Object... arguments) {
    var request = new Request("EXPSET." + name, key).add(arguments);
    request.keyIndex = 0;
    return request;
  }

  /** One that starts with {@code numkeys}. */
  public static Request ofKeys(String name, List<String> keys) {
    var request = new Request("EXPSET." + name, keys.size(), keys);
    request.keyIndex = keys.isEmpty() ? -1 : 1;
    return request;
  }

  /** {@code MALLOW}. */
  public static Request mallow(List<Budget> budgets, Object... options) {
    Request request = ofKeys("MALLOW", budgets.stream().map(Budget::key).toList()).add(options);
    for (Budget budget : budgets) {
      request.add(budget.weighted() ? "WEIGHT" : "COST", budget.amount());
      budget.limits().forEach(limit -> request.add(limit.amount(), limit.window()));
    }
    return request;
  }

  /** Refuses, on the caller's thread, text that could not be sent later from another. */
  static void check(String... texts) {
    for (String text : texts) {
      Text.bytes(Objects.requireNonNull(text, "an argument is null"));
    }
  }

  /** A list stands for its items, and a duration for its seconds. */
  public Request add(Object... values) {
    for (Object value : values) {
      if (Objects.requireNonNull(value, "an argument is null") instanceof List<?> items) {
        add(items.toArray());
      } else {
        byte[] word = Text.bytes(value instanceof Duration time ? seconds(time) : value.toString());
        arguments.add(word);
        bytes += word.length + 16;
      }
    }
    return this;
  }

  Request option(String word, Object value) {
    return value == null ? this : add(word, value);
  }

  String key() {
    return keyIndex < 0 ? null : Text.of(arguments.get(keyIndex));
  }

  byte[][] words() {
    return arguments.toArray(byte[][]::new);
  }

  private static String seconds(Duration time) {
    if (time.equals(Expset.FOREVER)) {
      return "inf";
    }
    return time.getNano() == 0
        ? Long.toString(time.getSeconds())
        : BigDecimal.valueOf(time.getSeconds())
            .add(BigDecimal.valueOf(time.getNano(), 9))
            .stripTrailingZeros()
            .toPlainString();
  }
}
