package expset;

import java.time.Duration;
import java.util.Optional;

/** The fields of {@code EXPSET.INFO}. */
public record SetInfo(
    String source,
    String kind,
    String unit,
    Duration window,
    long live,
    long expired,
    long persistent,
    Duration nextExpiry) {
  static Optional<SetInfo> read(Object reply) {
    return Optional.ofNullable(reply)
        .map(Replies::fields)
        .map(
            fields ->
                new SetInfo(
                    Replies.text(fields.get("source")),
                    Replies.text(fields.get("kind")),
                    Replies.text(fields.get("unit")),
                    Replies.millis(fields.get("window_ms")),
                    Replies.number(fields.get("live")),
                    Replies.number(fields.get("expired")),
                    Replies.number(fields.get("persistent")),
                    Replies.millis(fields.get("next_expiry_ms"))));
  }
}
