package expset;

import java.time.Duration;

/**
 * One limit after a call: what its window holds, its own wait, and when its oldest and its newest
 * call age out.
 */
public record Usage(
    Limit limit, long used, Duration retryAfter, Duration nextAfter, Duration resetAfter) {
  /** The room that is left. */
  public long remaining() {
    return Math.max(0, limit.amount() - used);
  }
}
