package expset;

import java.util.List;
import java.util.function.Function;

/** One step of a scan. It may be empty before the end. */
public record Page<T>(String cursor, List<T> items) {
  /** The cursor to start with. */
  public static final String START = "0";

  /** Whether the scan is complete. */
  public boolean isLast() {
    return cursor.equals(START);
  }

  static <T> Page<T> read(Object reply, Function<Object, List<T>> items) {
    List<?> parts = Replies.list(reply);
    return new Page<>(Replies.text(parts.get(0)), items.apply(parts.get(1)));
  }
}
