package expset;

import expset.internal.Terms;

/** The member is taken, the set is full, or the wait ran out. */
public final class HoldRefusedException extends ExpsetException {
  private static final long serialVersionUID = 1;

  HoldRefusedException(Terms terms) {
    super(
        terms.helper().equals("semaphore")
            ? "all slots of '" + terms.key() + "' are taken"
            : terms + (terms.maxCard() == null ? " is taken" : " is taken, or the set is full"),
        null);
  }
}
