package expset;

import expset.internal.Terms;
import java.time.Duration;
import java.util.Objects;

/** The options of {@link Expset#hold}. */
public final class HoldOptions {
  private boolean nx;
  private boolean rejoin;
  private Long maxCard;
  private String value;
  private String holder;
  private Duration linger = Duration.ZERO;
  private Duration timeout;

  /** Refuses if the member is live. */
  public HoldOptions nx() {
    nx = true;
    return this;
  }

  /** Refuses a new member while that many are live. */
  public HoldOptions maxCard(long members) {
    maxCard = members;
    return this;
  }

  /** Stores a value with the member. */
  public HoldOptions value(String text) {
    value = text;
    return this;
  }

  /** Names the holder, in place of a name that is made up. */
  public HoldOptions holder(String name) {
    holder = name;
    return this;
  }

  /** Keeps the member that long after closing, so that a quick return is no leave and join. */
  public HoldOptions linger(Duration time) {
    linger = Options.ttl("linger", time);
    return this;
  }

  /** Takes a lost hold again, with its latest value. */
  public HoldOptions rejoin() {
    rejoin = true;
    return this;
  }

  /** How long it tries to reach the server. */
  public HoldOptions timeout(Duration time) {
    timeout = Options.positive("timeout", time);
    return this;
  }

  Terms terms(String key, String member, Duration ttl, Duration usualTimeout) {
    String name = Objects.requireNonNullElseGet(holder, Terms::newHolder);
    var entrance = new Terms.Entrance(nx, Duration.ZERO, 0);
    var stay = new Terms.Stay(rejoin, linger, Duration.ZERO, Expset.FOREVER);
    return new Terms(
        "hold",
        key,
        member,
        name,
        ttl,
        value,
        maxCard,
        Objects.requireNonNullElse(timeout, usualTimeout),
        entrance,
        stay);
  }
}
