package expset.internal;

import expset.Budget;
import expset.Change;
import expset.Entry;
import expset.Expset;
import expset.Limit;
import expset.MultiVerdict;
import expset.Text;
import expset.Usage;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * Reads replies, which are made of {@code byte[]}, numbers, lists and null. A map is a flat list.
 */
public final class Replies {
  private Replies() {}

  public static List<?> list(Object reply) {
    return reply == null ? List.of() : (List<?>) reply;
  }

  public static <T> List<T> list(Object reply, Function<Object, T> read) {
    return list(reply).stream().map(read).toList();
  }

  public static long number(Object reply) {
    return ((Number) reply).longValue();
  }

  public static OptionalLong optionalNumber(Object reply) {
    return reply instanceof Long number ? OptionalLong.of(number) : OptionalLong.empty();
  }

  public static boolean flag(Object reply) {
    return number(reply) == 1;
  }

  public static String text(Object reply) {
    return reply == null ? null : Text.of((byte[]) reply);
  }

  public static Optional<String> optional(Object reply) {
    return Optional.ofNullable(text(reply));
  }

  public static List<String> texts(Object reply) {
    return list(reply, Replies::text);
  }

  public static Duration millis(Object reply) {
    return number(reply) == -1 ? Expset.FOREVER : Duration.ofMillis(number(reply));
  }

  public static Instant instant(Object reply) {
    return number(reply) == -1 ? Expset.NEVER : Instant.ofEpochMilli(number(reply));
  }

  /** The rows of a table, which is flat in RESP2 and nested in RESP3. */
  public static <T> List<T> rows(Object reply, int width, Function<List<?>, T> read) {
    List<?> items = list(reply);
    if (!items.isEmpty() && items.get(0) instanceof List) {
      return list(items, row -> read.apply(list(row)));
    }
    return IntStream.range(0, items.size() / width)
        .mapToObj(row -> read.apply(items.subList(row * width, (row + 1) * width)))
        .toList();
  }

  public static Map<String, Object> fields(Object reply) {
    Map<String, Object> fields = new HashMap<>();
    rows(reply, 2, pair -> fields.put(text(pair.get(0)), pair.get(1)));
    return fields;
  }

  public static List<Entry> entries(Object reply) {
    return rows(reply, 2, row -> new Entry(text(row.get(0)), optional(row.get(1))));
  }

  public static Map<String, Optional<String>> members(Object reply) {
    Map<String, Optional<String>> members = new LinkedHashMap<>();
    entries(reply).forEach(entry -> members.put(entry.member(), entry.value()));
    return Collections.unmodifiableMap(members);
  }

  /** The change that an inbox's message tells of, or null if it is of another kind. */
  public static Change change(List<?> message) {
    String word = text(message.get(0));
    Change.Kind kind =
        switch (word) {
          case "joined" -> Change.Kind.JOINED;
          case "updated" -> Change.Kind.UPDATED;
          case "removed", "expired", "trimmed" -> Change.Kind.LEFT;
          default -> null;
        };
    if (kind == null) {
      return null;
    }
    var reason =
        kind == Change.Kind.LEFT ? Change.Reason.valueOf(word.toUpperCase(Locale.ROOT)) : null;
    return new Change(
        kind,
        text(message.get(2)),
        optional(message.get(3)),
        Optional.ofNullable(reason),
        Optional.of(instant(message.get(4))));
  }

  public static MultiVerdict verdict(Object reply, List<Budget> budgets) {
    List<?> parts = list(reply);
    Iterator<Limit> limits = budgets.stream().flatMap(each -> each.limits().stream()).iterator();
    List<Usage> usages =
        rows(parts.get(2), 4, row -> usage(limits.hasNext() ? limits.next() : null, row));
    return new MultiVerdict(flag(parts.get(0)), millis(parts.get(1)), usages);
  }

  private static Usage usage(Limit limit, List<?> row) {
    // Only a sum that is past 2^63 is not an integer.
    long used = optionalNumber(row.get(0)).orElse(Long.MAX_VALUE);
    return new Usage(limit, used, millis(row.get(1)), millis(row.get(2)), millis(row.get(3)));
  }
}
