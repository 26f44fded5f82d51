package expset.internal;

import expset.ExpsetException;
import expset.ModuleNotLoadedException;
import java.util.List;

/** Turns the libraries' errors into this package's. */
final class Failures {
  private static final List<String> TURNED_AWAY =
      List.of("WRONGPASS", "NOAUTH", "NOPERM", "ERR DB index", "ERR AUTH");

  /** The connection was refused, broke or was silent. */
  static final class Disconnected extends ExpsetException {
    private static final long serialVersionUID = 1;

    Disconnected(String message, Throwable cause) {
      super(message, cause);
    }
  }

  static final String SILENT = "no reply from the server in time";

  private Failures() {}

  static ExpsetException ofReply(String error, Throwable cause) {
    return error.startsWith("ERR unknown command 'EXPSET.")
        ? new ModuleNotLoadedException(error, cause)
        : new ExpsetException(error, cause);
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
    return new Disconnected("no reply from the server: " + root, error);
  }

  static ExpsetException closed() {
    return new ExpsetException("this Expset is closed", null);
  }

  /** The first word of the server's error. */
  static String code(ExpsetException failure) {
    return failure.getMessage().split(" ", 2)[0];
  }
}
