package expset;

import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * Reads replies, which are made of {@code byte[]}, numbers, lists and null. A map is a flat list.
 */
final class Replies {
  private Replies() {}

  static List<?> list(Object reply) {
    return reply == null ? List.of() : (List<?>) reply;
  }

  static <T> List<T> list(Object reply, Function<Object, T> read) {
    return list(reply).stream().map(read).toList();
  }

  static long number(Object reply) {
    return ((Number) reply).longValue();
  }

  static boolean flag(Object reply) {
    return number(reply) == 1;
  }

  static String text(Object reply) {
    return reply == null ? null : Text.of((byte[]) reply);
  }

  static Optional<String> optional(Object reply) {
    return Optional.ofNullable(text(reply));
  }

  static List<String> texts(Object reply) {
    return list(reply, Replies::text);
  }

  static Duration millis(Object reply) {
    return number(reply) == -1 ? Expset.FOREVER : Duration.ofMillis(number(reply));
  }

  static Instant instant(Object reply) {
    return number(reply) == -1 ? Expset.NEVER : Instant.ofEpochMilli(number(reply));
  }

  /** The rows of a table, which is flat in RESP2 and nested in RESP3, or the other way round. */
  static <T> List<T> rows(Object reply, int width, Function<List<?>, T> read) {
    List<?> items = list(reply);
    if (!items.isEmpty() && items.get(0) instanceof List) {
      return list(items, row -> read.apply(list(row)));
    }
    return IntStream.range(0, items.size() / width)
        .mapToObj(row -> read.apply(items.subList(row * width, (row + 1) * width)))
        .toList();
  }

  static Map<String, Object> fields(Object reply) {
    Map<String, Object> fields = new HashMap<>();
    for (List<?> pair : Replies.<List<?>>rows(reply, 2, pair -> pair)) {
      fields.put(text(pair.get(0)), pair.get(1));
    }
    return fields;
  }

  static List<Entry> entries(Object reply) {
    return rows(reply, 2, row -> new Entry(text(row.get(0)), optional(row.get(1))));
  }
}
