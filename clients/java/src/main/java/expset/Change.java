package expset;

import java.time.Instant;
import java.util.Optional;

/**
 * A change to a watched set. One that was found by comparing snapshots has no reason and no time.
 */
public record Change(
    Kind kind,
    String member,
    Optional<String> value,
    Optional<Reason> reason,
    Optional<Instant> at) {
  /** What happened to the member. */
  public enum Kind {
    JOINED,
    UPDATED,
    LEFT
  }

  /** Why it left. */
  public enum Reason {
    REMOVED,
    EXPIRED,
    TRIMMED
  }
}
