package expset;

import java.time.Duration;
import java.util.Iterator;
import java.util.List;

/** The reply of {@code EXPSET.MALLOW}, with a usage for each limit, in the order given. */
public record MultiVerdict(boolean allowed, Duration retryAfter, List<Usage> limits) {
  static Command command(List<Budget> budgets, AllowOptions options, Duration wait) {
    Command command =
        options
            .addTo(Command.ofKeys("MALLOW", budgets.stream().map(Budget::key).toList()))
            .option("WAIT", wait);
    budgets.forEach(budget -> budget.addLimits(budget.addAmount(command)));
    return command;
  }

  static MultiVerdict read(Object reply, List<Budget> budgets) {
    List<?> parts = Replies.list(reply);
    Iterator<Limit> limits =
        budgets.stream().flatMap(budget -> budget.limits().stream()).iterator();
    return new MultiVerdict(
        Replies.flag(parts.get(0)),
        Replies.millis(parts.get(1)),
        Replies.rows(
            parts.get(2),
            4,
            row ->
                new Usage(
                    limits.next(),
                    atMostLong(row.get(0)),
                    Replies.millis(row.get(1)),
                    Replies.millis(row.get(2)),
                    Replies.millis(row.get(3)))));
  }

  /** Only a sum that is past 2^63 is not an integer. */
  private static long atMostLong(Object used) {
    return used instanceof Long exact ? exact : Long.MAX_VALUE;
  }
}
