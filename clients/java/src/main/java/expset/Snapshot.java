package expset;

import java.util.Map;
import java.util.Optional;

/** A set's members and values, as of an id in its feed. */
public record Snapshot(String id, Map<String, Optional<String>> members, long epoch) {}
