package expset;

import java.time.Duration;
import java.util.List;

/** The reply of {@code EXPSET.MALLOW}, with a usage for each limit, in the order given. */
public record MultiVerdict(boolean allowed, Duration retryAfter, List<Usage> limits) {}
