package expset;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A set's members and values, as of an id in its feed. */
public record Snapshot(String id, Map<String, Optional<String>> members, long epoch) {
  static Command command(String key, String feed) {
    return Command.of("SNAPSHOT", key, feed, "WITHVALUES", "WITHEPOCH");
  }

  static Snapshot read(Object reply) {
    List<?> parts = Replies.list(reply);
    Map<String, Optional<String>> members = new LinkedHashMap<>();
    Replies.entries(parts.get(1)).forEach(entry -> members.put(entry.member(), entry.value()));
    return new Snapshot(
        Replies.text(parts.get(0)),
        Collections.unmodifiableMap(members),
        Replies.number(parts.get(2)));
  }
}
