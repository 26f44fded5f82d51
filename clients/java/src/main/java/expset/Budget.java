package expset;

import java.util.List;
import java.util.Optional;

/** A key's limits, and what one call takes from them. The name is for the headers. */
public record Budget(
    String key, boolean weighted, long amount, List<Limit> limits, Optional<String> name) {
  /** Copies the limits, of which there must be at least one. */
  public Budget {
    limits = List.copyOf(limits);
    if (limits.isEmpty()) {
      throw new IllegalArgumentException("a budget needs a limit");
    }
    if (name.isPresent() && !name.get().matches("[ -~]+")) {
      throw new IllegalArgumentException("a budget's name must be printable ASCII");
    }
  }

  public Budget(String key, boolean weighted, long amount, List<Limit> limits) {
    this(key, weighted, amount, limits, Optional.empty());
  }

  /** A call that counts as that many calls. */
  public static Budget cost(String key, long calls, Limit... limits) {
    return new Budget(key, false, calls, List.of(limits));
  }

  /** A call that weighs that much, as in tokens or bytes. */
  public static Budget weight(String key, long weight, Limit... limits) {
    return new Budget(key, true, weight, List.of(limits));
  }

  /** The same budget, with that name in a reservation's headers. */
  public Budget named(String text) {
    return new Budget(key, weighted, amount, limits, Optional.of(text));
  }
}
