package expset;

import java.time.Duration;

/** Which members to list, and in which order. */
public final class Listing extends Options {

  /** Reverses the order: in a window set, the most recent come first. */
  public Listing reversed() {
    put("REV");
    return this;
  }

  /** Only the members of a window set that were seen that recently. */
  public Listing within(Duration time) {
    put("WITHIN", time);
    return this;
  }

  /** Skips {@code offset} members, and lists at most {@code count}, or all if that is negative. */
  public Listing limit(long offset, long count) {
    put("LIMIT", offset, count);
    return this;
  }
}
