package expset;

import expset.internal.Charge;
import java.time.Duration;
import java.util.Collections;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.CompletableFuture;

/** The outcome of {@link Expset#reserve}. Every budget was charged, or else none. */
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

  /** False if {@link WhenDown} decided. Then it has no limits, and settling it does nothing. */
  public boolean checked() {
    return !limits().isEmpty();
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

  /** {@code RateLimit}, {@code RateLimit-Policy}, and if waiting helps {@code Retry-After}. */
  public Map<String, String> headers() {
    Map<String, String> headers = new LinkedHashMap<>();
    if (checked()) {
      var policies = new StringJoiner(", ");
      var rooms = new StringJoiner(", ");
      Iterator<Usage> usages = limits().iterator();
      for (int budget = 0; budget < charge.budgets.size(); budget++) {
        for (int i = 0; i < charge.budgets.get(budget).limits().size(); i++) {
          Usage usage = usages.next();
          Duration window = usage.limit().window();
          Duration next = usage.nextAfter().equals(Expset.FOREVER) ? window : usage.nextAfter();
          policies.add(name(budget, i) + ";q=" + usage.limit().amount() + ";w=" + seconds(window));
          rooms.add(name(budget, i) + ";r=" + usage.remaining() + ";t=" + seconds(next));
        }
      }
      headers.put("RateLimit-Policy", policies.toString());
      headers.put("RateLimit", rooms.toString());
    }
    if (!allowed() && !retryAfter().equals(Expset.FOREVER)) {
      headers.put("Retry-After", Long.toString(Math.max(1, seconds(retryAfter()))));
    }
    return Collections.unmodifiableMap(headers);
  }

  /** Replaces what one budget was charged with what the call really used. 0 is a refund. */
  public boolean settle(String key, long amount) throws InterruptedException {
    return settle(Map.of(key, amount));
  }

  /** Settles several, and an interrupt stops none. True if every budget still had the call. */
  public boolean settle(Map<String, Long> amounts) throws InterruptedException {
    return wasCharged() && charge.settle(amounts).await();
  }

  public CompletableFuture<Boolean> settleAsync(Map<String, Long> amounts) {
    return wasCharged()
        ? charge.settle(amounts).future(found -> found)
        : CompletableFuture.completedFuture(false);
  }

  private boolean wasCharged() {
    if (checked() && !allowed()) {
      throw new IllegalStateException("the reservation was refused, so nothing was charged");
    }
    return checked();
  }

  private String name(int index, int limit) {
    Budget budget = charge.budgets.get(index);
    String name =
        budget.name().orElse("budget" + (index + 1)).replace("\\", "\\\\").replace("\"", "\\\"");
    return '"' + name + (budget.limits().size() > 1 ? "-" + (limit + 1) : "") + '"';
  }

  private static long seconds(Duration time) {
    return time.getSeconds() + (time.getNano() > 0 ? 1 : 0);
  }
}
