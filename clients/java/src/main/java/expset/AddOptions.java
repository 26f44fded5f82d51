package expset;

import java.time.Instant;

/** The options of {@code add}, {@code addAt}, {@code touch} and {@code acquire}. */
public final class AddOptions extends Options {

  /** Only if the member is not live. */
  public AddOptions nx() {
    put("NX");
    return this;
  }

  /** Only if the member is live, or with a holder, only if that holder is. */
  public AddOptions xx() {
    put("XX");
    return this;
  }

  /** For a live member, only if the new deadline is later. */
  public AddOptions gt() {
    put("GT");
    return this;
  }

  /** For a live member, only if the new deadline is sooner. */
  public AddOptions lt() {
    put("LT");
    return this;
  }

  /** Refuses a new member while that many are live. */
  public AddOptions maxCard(long members) {
    put("MAXCARD", members);
    return this;
  }

  /** With {@link #maxCard}, displaces the member that is due soonest, in place of refusing. */
  public AddOptions trim() {

    put("TRIM");
    return this;
  }

  /** Stores a value with the member. */
  public AddOptions value(String text) {
    put("VALUE", text);
    return this;
  }

  /** Writes as one of the member's holders. */
  public AddOptions holder(String name) {
    put("HOLDER", name);
    return this;
  }

  /** For {@code touch}: the member was seen at that time, and not now. */
  public AddOptions seenAt(Instant time) {
    put("PAT", time.toEpochMilli());
    return this;
  }
}
