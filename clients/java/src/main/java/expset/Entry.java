package expset;

import java.util.Optional;

/** A member and its value. */
public record Entry(String member, Optional<String> value) {}
