package expset;

import static expset.internal.Replies.flag;
import static expset.internal.Replies.list;
import static expset.internal.Replies.millis;
import static expset.internal.Replies.number;
import static expset.internal.Replies.optional;
import static expset.internal.Replies.optionalNumber;
import static expset.internal.Replies.text;

import expset.internal.Replies;
import java.math.BigInteger;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;

/** Reads the replies that only plain commands have. */
final class Readers {
  private Readers() {}

  static BigInteger big(Object reply) {
    return new BigInteger(reply instanceof byte[] digits ? Text.of(digits) : reply.toString());
  }

  static <T> Function<Object, Optional<T>> ifLive(Function<Object, T> time) {
    return reply -> number(reply) == -2 ? Optional.empty() : Optional.of(time.apply(reply));
  }

  static <T> Function<Object, List<Timed<T>>> timed(int width, Function<Object, T> time) {
    return reply ->
        Replies.rows(
            reply,
            width,
            row ->
                new Timed<>(
                    text(row.get(0)),
                    time.apply(row.get(1)),
                    optional(width > 2 ? row.get(2) : null)));
  }

  static <T> Function<Object, Page<T>> page(Function<Object, List<T>> items) {
    return reply -> new Page<>(text(list(reply).get(0)), items.apply(list(reply).get(1)));
  }

  static Verdict verdict(Object reply) {
    List<?> parts = list(reply);
    return new Verdict(
        flag(parts.get(0)), number(parts.get(1)), millis(parts.get(2)), millis(parts.get(3)));
  }

  static Optional<MultiVerdict> verdictIfAny(Object reply, List<Budget> budgets) {
    return reply instanceof List ? Optional.of(Replies.verdict(reply, budgets)) : Optional.empty();
  }

  static Snapshot snapshot(Object reply) {
    List<?> parts = list(reply);
    return new Snapshot(text(parts.get(0)), Replies.members(parts.get(1)), number(parts.get(2)));
  }

  static Optional<SetInfo> info(Object reply) {
    return Optional.ofNullable(reply).map(Replies::fields).map(Readers::setInfo);
  }

  static Optional<Rule> rule(Object reply) {
    if (reply == null) {
      return Optional.empty();
    }
    Map<String, Object> map = Replies.fields(reply);
    List<String> links = Replies.texts(map.get("links")).stream().filter(Objects::nonNull).toList();
    return Optional.of(
        new Rule(
            number(map.get("number")),
            text(map.get("rule")),
            optional(map.get("stream")),
            optional(map.get("feed")),
            links));
  }

  static Waiter waiter(Object reply) {
    Map<String, Object> map = Replies.fields(reply);
    return new Waiter(
        text(map.get("command")),
        optional(map.get("member")),
        optional(map.get("holder")),
        optional(map.get("value")),
        optionalNumber(map.get("maxcard")),
        optional(map.get("id")),
        optionalNumber(map.get("amount")),
        millis(map.get("waited_ms")),
        millis(map.get("remaining_ms")));
  }

  /** Kinds that it does not know are left out. */
  static List<Message> messages(Object reply) {
    return list(reply).stream().map(each -> message(list(each))).filter(Objects::nonNull).toList();
  }

  private static SetInfo setInfo(Map<String, Object> map) {
    return new SetInfo(
        text(map.get("source")),
        text(map.get("kind")),
        text(map.get("unit")),
        millis(map.get("window_ms")),
        number(map.get("live")),
        number(map.get("expired")),
        number(map.get("persistent")),
        millis(map.get("next_expiry_ms")));
  }

  private static Message message(List<?> parts) {
    String key = text(parts.get(1));
    return switch (text(parts.get(0))) {
      case "snapshot" -> new Message.Members(key, Replies.members(parts.get(2)));
      case "ended" -> new Message.Ended(key, text(parts.get(2)));
      case "acquire" ->
          new Message.Acquired(
              key,
              text(parts.get(2)),
              text(parts.get(3)),
              optionalNumber(parts.get(4)),
              error(parts.get(4)),
              millis(parts.get(5)));
      case "mallow" ->
          new Message.Allowed(
              key,
              text(parts.get(2)),
              verdictIfAny(parts.get(3), List.of()),
              error(parts.get(3)),
              millis(parts.get(4)));
      default ->
          Optional.ofNullable(Replies.change(parts))
              .map(change -> new Message.Changed(key, change))
              .orElse(null);
    };
  }

  private static Optional<String> error(Object outcome) {
    return optional(outcome instanceof byte[] ? outcome : null);
  }
}
