package expset;

import java.util.List;

/** One step of a scan. It may be empty before the end. */
public record Page<T>(String cursor, List<T> items) {
  /** The cursor to start with. */
  public static final String START = "0";

  /** Whether the scan is complete. */
  public boolean isLast() {
    return cursor.equals(START);
  }
}
