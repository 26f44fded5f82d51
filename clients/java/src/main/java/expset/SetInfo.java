package expset;

import java.time.Duration;

/** The fields of {@code EXPSET.INFO}. */
public record SetInfo(
    String source,
    String kind,
    String unit,
    Duration window,
    long live,
    long expired,
    long persistent,
    Duration nextExpiry) {}
