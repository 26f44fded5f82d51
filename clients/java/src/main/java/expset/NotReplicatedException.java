package expset;

/** Too few replicas had the grant in time, so it was released. This is not a refusal. */
public final class NotReplicatedException extends ExpsetException {
  private static final long serialVersionUID = 1;

  public NotReplicatedException(String message, Throwable cause) {
    super(message, cause);
  }
}
