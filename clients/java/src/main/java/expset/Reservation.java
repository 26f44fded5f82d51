package expset;

import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * The outcome of {@link Expset#reserve}. If it is allowed, every budget was charged, and otherwise
 * none.
 */
public final class Reservation {
  private final Charge charge;
  private final MultiVerdict verdict;

  Reservation(Charge charge, MultiVerdict verdict) {
    this.charge = charge;
    this.verdict = verdict;
  }

  /** Whether the call may go ahead. */
  public boolean allowed() {
    return verdict.allowed();
  }

  /** Zero if it is allowed, and {@link Expset#FOREVER} if it never can be. */
  public Duration retryAfter() {
    return verdict.retryAfter();
  }

  /** Each limit's room and reset, in the order given. */
  public List<Usage> limits() {
    return verdict.limits();
  }

  /** The call's ID, with which another process can {@link Expset#settle} it. */
  public String id() {
    return charge.id;
  }

  /**
   * {@code RateLimit}, {@code RateLimit-Policy}, and on a refusal that can pass later {@code
   * Retry-After}. Limits are named by their place, so no key shows.
   */
  public Map<String, String> headers() {
    Map<String, String> headers = new LinkedHashMap<>();
    headers.put(
        "RateLimit-Policy",
        eachLimit(
            usage -> ";q=" + usage.limit().amount() + ";w=" + seconds(usage.limit().window())));
    headers.put(
        "RateLimit",
        eachLimit(
            usage ->
                ";r="
                    + usage.remaining()
                    + (usage.resetAfter().equals(Expset.FOREVER)
                        ? ""
                        : ";t=" + seconds(usage.resetAfter()))));
    if (!allowed() && !retryAfter().equals(Expset.FOREVER)) {
      headers.put("Retry-After", Long.toString(seconds(retryAfter())));
    }
    return Collections.unmodifiableMap(headers);
  }

  /** Replaces what one budget was charged with what the call really used. 0 is a refund. */
  public void settle(String key, long amount) throws InterruptedException {
    if (!allowed()) {
      throw new IllegalStateException("the reservation was refused, so nothing was charged");
    }
    charge.settle(key, amount);
  }

  private String eachLimit(Function<Usage, String> parameters) {
    return IntStream.range(0, limits().size())
        .mapToObj(i -> "\"limit-" + (i + 1) + "\"" + parameters.apply(limits().get(i)))
        .collect(Collectors.joining(", "));
  }

  private static long seconds(Duration time) {
    return time.getSeconds() + (time.getNano() > 0 ? 1 : 0);
  }
}
