package expset;

import java.util.List;

/** A key's limits, and what one call takes from them. */
public record Budget(String key, boolean weighted, long amount, List<Limit> limits) {
  /** Copies the limits, of which there must be at least one. */
  public Budget {
    limits = List.copyOf(limits);
    if (limits.isEmpty()) {
      throw new IllegalArgumentException("a budget needs a limit");
    }
  }

  /** A call that counts as that many calls. */
  public static Budget cost(String key, long calls, Limit... limits) {
    return new Budget(key, false, calls, List.of(limits));
  }

  /** A call that weighs that much, as in tokens or bytes. */
  public static Budget weight(String key, long weight, Limit... limits) {
    return new Budget(key, true, weight, List.of(limits));
  }

  Command addAmount(Command command) {
    return command.add(weighted ? "WEIGHT" : "COST", amount);
  }

  Command addLimits(Command command) {
    limits.forEach(limit -> command.add(limit.amount(), limit.window()));
    return command;
  }
}
