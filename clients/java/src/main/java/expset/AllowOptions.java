package expset;

/** The options of {@code allow} and {@code mallow}. */
public final class AllowOptions extends Options {
  String id;

  /** Gives the verdict, and records nothing. */
  public AllowOptions peek() {
    put("PEEK");
    return this;
  }

  /** Records the call even if it is refused. */
  public AllowOptions force() {
    put("FORCE");
    return this;
  }

  /** Names the call, so that it can be settled, and a repeat is charged once. */
  public AllowOptions id(String name) {
    put("ID", name);
    id = name;
    return this;
  }
}
