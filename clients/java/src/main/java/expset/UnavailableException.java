package expset;

/**
 * The server could not be reached within the timeout. The cause is the last failure. Whatever may
 * have been granted is released or refunded in the background.
 */
public final class UnavailableException extends ExpsetException {
  private static final long serialVersionUID = 1;

  public UnavailableException(String key, Throwable cause) {
    super("the server of '" + key + "' is unavailable: " + cause.getMessage(), cause);
  }
}
