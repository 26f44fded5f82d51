package expset;

/** The member is taken, the set is full, or the wait ran out. */
public final class HoldRefusedException extends ExpsetException {
  private static final long serialVersionUID = 1;

  HoldRefusedException(String message) {
    super(message, null);
  }
}
