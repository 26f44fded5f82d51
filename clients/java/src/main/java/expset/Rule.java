package expset;

import java.util.List;
import java.util.Objects;
import java.util.Optional;

/**
 * The rule that decides for a key, with its names as they are for that key. A link that cannot be
 * named is left out.
 */
public record Rule(
    long number, String text, Optional<String> stream, Optional<String> feed, List<String> links) {
  static Optional<Rule> read(Object reply) {
    return Optional.ofNullable(reply)
        .map(Replies::fields)
        .map(
            fields ->
                new Rule(
                    Replies.number(fields.get("number")),
                    Replies.text(fields.get("rule")),
                    Replies.optional(fields.get("stream")),
                    Replies.optional(fields.get("feed")),
                    Replies.texts(fields.get("links")).stream().filter(Objects::nonNull).toList()));
  }
}
