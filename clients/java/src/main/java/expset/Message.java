package expset;

import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;

/** What {@link Command#receive} gives. */
public sealed interface Message {
  /** The key that it is about. */
  String key();

  /** Replace your copy of the set with these members. */
  record Members(String key, Map<String, Optional<String>> members) implements Message {}

  /** A member joined, left or got a new value. */
  record Changed(String key, Change change) implements Message {}

  /** The watch is over. */
  record Ended(String key, String error) implements Message {}

  /** An {@code ACQUIRE} has ended: with a token, with an error, or else at its timeout. */
  record Acquired(
      String key,
      String member,
      String holder,
      OptionalLong token,
      Optional<String> error,
      Duration waited)
      implements Message {}

  /** A {@code MALLOW} has ended. The verdict's limits have their usage, but no {@code limit}. */
  record Allowed(
      String key,
      String id,
      Optional<MultiVerdict> verdict,
      Optional<String> error,
      Duration waited)
      implements Message {}
}
