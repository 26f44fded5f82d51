package expset;

import java.time.Duration;

/** The options of {@link Expset#hold}. */
public final class HoldOptions {
  boolean nx;
  boolean rejoin;
  Long maxCard;
  String value;
  String holder;
  Duration linger;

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

  /** Names the holder, in place of a random name. */
  public HoldOptions holder(String name) {
    holder = name;
    return this;
  }

  /** Keeps the member that long after closing, so that a quick return is no leave and join. */
  public HoldOptions linger(Duration time) {
    if (time.isNegative() || time.getSeconds() >= 1_000_000_000) {
      throw new IllegalArgumentException("linger must be from 0 to under 10^9 seconds: " + time);
    }
    linger = time.isZero() ? null : time;
    return this;
  }

  /** Takes a lost hold again, with its latest value. */
  public HoldOptions rejoin() {
    rejoin = true;
    return this;
  }
}
