package expset;

import java.time.Duration;

/**
 * What an {@link ExpsetOptions#observer} is told. A field that does not apply is null.
 *
 * @param helper {@code hold}, {@code lock}, {@code semaphore}, {@code reserve} or {@code watch}
 * @param key a reservation's first
 * @param waited from the call to its answer
 * @param node as {@code host:port}
 */
public record Event(
    Kind kind,
    String helper,
    String key,
    String member,
    Duration waited,
    String node,
    ExpsetException error) {
  /** What happened. */
  public enum Kind {
    GRANTED,
    REFUSED,
    UNAVAILABLE,
    LOST,
    RECONNECTED,
    SNAPSHOT
  }
}
