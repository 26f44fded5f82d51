package expset;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.stream.Stream;

/** Real servers from the packages' launcher: see clients/servers/README.md. */
public final class Servers implements AutoCloseable {
  public static final String HOST = "127.0.0.1";
  public static final Duration TTL = Duration.ofMinutes(10);
  private static Servers shared;

  private final Process launcher;
  private final JsonObject ready;

  public Servers(String... arguments) {
    try {
      launcher =
          new ProcessBuilder(
                  Stream.concat(Stream.of("../servers/run"), Stream.of(arguments)).toList())
              .redirectError(ProcessBuilder.Redirect.INHERIT)
              .start();
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
    ready = read();
  }

  /** One server for the tests that do not disturb it. It stops when this process ends. */
  public static synchronized Servers shared() {
    if (shared == null) {
      shared = new Servers("single");
    }
    return shared;
  }

  public static String newKey() {
    return "room:" + UUID.randomUUID();
  }

  /** Polls. The test's timeout is the deadline. */
  public static void eventually(Callable<Boolean> condition) throws Exception {
    while (!condition.call()) {
      Thread.sleep(10);
    }
  }

  public int port() {
    return ready.get("port").getAsInt();
  }

  public String sentinelPassword() {
    return ready.get("sentinel_password").getAsString();
  }

  @Override
  public void close() throws IOException {
    launcher.outputWriter().close();
    if (launcher.onExit().join().exitValue() != 0) {
      throw new IOException("a server crashed");
    }
  }

  private JsonObject read() {
    try {
      return JsonParser.parseString(launcher.inputReader().readLine()).getAsJsonObject();
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }
}
