package expset;

import java.util.List;
import java.util.Set;

/** Turns the libraries' errors into this package's, and says which are worth another try. */
final class Failures {
  private static final Set<String> PASSING =
      Set.of(
          "LOADING",
          "TRYAGAIN",
          "CLUSTERDOWN",
          "MASTERDOWN",
          "READONLY",
          "BUSY",
          "UNBLOCKED",
          "MOVED",
          "ASK");
  private static final List<String> TURNED_AWAY =
      List.of("WRONGPASS", "NOAUTH", "NOPERM", "ERR max number of clients", "ERR DB index");

  /** There was no reply, so the command may or may not have run. */
  static final class NoReply extends ExpsetException {
    private static final long serialVersionUID = 1;

    NoReply(String message, Throwable cause) {
      super(message, cause);
    }
  }

  private Failures() {}

  static ExpsetException ofReply(Throwable error) {
    String reply = String.valueOf(error.getMessage());
    return reply.startsWith("ERR unknown command 'EXPSET.")
        ? new ModuleNotLoadedException(reply, error)
        : new ExpsetException(reply, error);
  }

  static ExpsetException ofConnection(Throwable error) {
    if (error instanceof ExpsetException known) {
      return known;
    }
    Throwable root = error;
    for (Throwable cause = error; cause != null; cause = cause.getCause()) {
      String message = String.valueOf(cause.getMessage());
      if (TURNED_AWAY.stream().anyMatch(message::contains)) {
        return new ExpsetException("the server refused a connection: " + message, error);
      }
      root = cause;
    }
    return new NoReply("no reply from the server: " + root, error);
  }

  static ExpsetException silence() {
    return new NoReply("no reply from the server in time", null);
  }

  static ExpsetException closed() {
    return new ExpsetException("this Expset is closed", null);
  }

  /** The first word of the server's error. */
  static String code(ExpsetException failure) {
    return failure.getMessage().split(" ", 2)[0];
  }

  static boolean isPassing(ExpsetException failure) {
    return failure instanceof NoReply || PASSING.contains(code(failure));
  }
}
