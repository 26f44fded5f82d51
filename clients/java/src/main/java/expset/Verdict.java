package expset;

import java.time.Duration;

/** The reply of {@code EXPSET.ALLOW}. A time that never comes is {@link Expset#FOREVER}. */
public record Verdict(boolean allowed, long remaining, Duration retryAfter, Duration resetAfter) {}
