package expset;

import java.util.Optional;

/**
 * A member or a holder, with the time that it has left or its stored time, and a member's value.
 */
public record Timed<T>(String name, T time, Optional<String> value) {}
