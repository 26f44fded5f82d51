package expset;

/** No rule gives the watched key a feed. */
public final class NoFeedException extends ExpsetException {
  private static final long serialVersionUID = 1;

  NoFeedException(String key) {
    super("no rule in expset.rules gives '" + key + "' a FEED", null);
  }
}
