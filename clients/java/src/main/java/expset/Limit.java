package expset;

import java.time.Duration;

/** At most {@code amount} in any {@code window}. */
public record Limit(long amount, Duration window) {}
