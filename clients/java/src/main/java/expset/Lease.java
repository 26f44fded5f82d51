package expset;

/** A lock, or a slot of a semaphore. */
public final class Lease extends Hold {
  private final long token;

  Lease(Claim claim, long token) {
    super(claim, new HoldOptions());
    this.token = token;
  }

  /** The fencing token. A later owner's is higher, so a resource can refuse an earlier owner. */
  public long token() {
    return token;
  }
}
