package expset;

/** A command failed, or the server could not be reached. The cause is the library's own error. */
public class ExpsetException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public ExpsetException(String message, Throwable cause) {
    super(message, cause);
  }
}
