package expset;

import expset.internal.Holding;

/** A lock, or a slot of a semaphore. */
public final class Lease extends Hold {
  Lease(Holding holding) {
    super(holding);
  }

  /** The fencing token. A later owner's is higher, so a resource can refuse an earlier owner. */
  public long token() {
    return holding.token();
  }
}
