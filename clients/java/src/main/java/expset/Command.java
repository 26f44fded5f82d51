package expset;

import java.math.BigDecimal;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Objects;

/** A command's name and arguments, as bytes. */
final class Command {
  final byte[] name;
  final List<byte[]> arguments = new ArrayList<>();

  /** Which argument picks the node in a cluster, or -1. */
  int keyIndex = -1;

  Command(String name) {
    this.name = Text.bytes(name);
  }

  static Command of(String name, String key, Object... arguments) {
    return new Command("EXPSET." + name).key(key).add(arguments);
  }

  /** For the commands that start with {@code numkeys}. */
  static Command ofKeys(String name, Collection<String> keys) {
    Command command = new Command("EXPSET." + name).add(keys.size());
    keys.forEach(command::key);
    return command;
  }

  Command key(String key) {
    if (keyIndex < 0) {
      keyIndex = arguments.size();
    }
    return add(key);
  }

  byte[] routingKey() {
    return keyIndex < 0 ? new byte[0] : arguments.get(keyIndex);
  }

  Command add(Object... values) {
    for (Object value : values) {
      Objects.requireNonNull(value, "an argument is null");
      arguments.add(Text.bytes(value instanceof Duration time ? seconds(time) : value.toString()));
    }
    return this;
  }

  Command addAll(Collection<?> values) {
    return add(values.toArray());
  }

  Command flag(String word, boolean given) {
    return given ? add(word) : this;
  }

  Command option(String word, Object value) {
    return value == null ? this : add(word, value);
  }

  private static String seconds(Duration time) {
    if (time.equals(Expset.FOREVER)) {
      return "inf";
    }
    return BigDecimal.valueOf(time.getSeconds())
        .add(BigDecimal.valueOf(time.getNano(), 9))
        .stripTrailingZeros()
        .toPlainString();
  }
}
