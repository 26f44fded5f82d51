package expset;

/** The server has no expset module, or one that is too old for the command. */
public final class ModuleNotLoadedException extends ExpsetException {
  private static final long serialVersionUID = 1;

  public ModuleNotLoadedException(String reply, Throwable cause) {
    super("the server needs the expset module, version 0.4.0 or later: " + reply, cause);
  }
}
