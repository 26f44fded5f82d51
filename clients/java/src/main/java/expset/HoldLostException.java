package expset;

/** The server said that the hold was gone, or its ttl passed with no renewal confirmed. */
public final class HoldLostException extends ExpsetException {
  private static final long serialVersionUID = 1;

  public HoldLostException(String message, Throwable cause) {
    super(message, cause);
  }
}
