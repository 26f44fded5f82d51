package expset;

/** What {@link Expset#reserve} does when it cannot reach the server. */
public enum WhenDown {
  /** Throws {@link UnavailableException}. */
  RAISE,
  ALLOW,
  REFUSE
}
