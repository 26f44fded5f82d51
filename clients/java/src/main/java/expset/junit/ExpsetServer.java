package expset.junit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/**
 * A real server with the module, on a free port of the loopback address, for an application's
 * tests. It saves nothing, and ends with this JVM at the latest.
 *
 * <p>It runs the program in {@code REDIS_SERVER}, or else redis-server or valkey-server from the
 * PATH. The module is the file in {@code EXPSET_MODULE}, or else the installed one.
 */
public final class ExpsetServer implements AutoCloseable {
  private static final String HOST = "127.0.0.1";
  private static final int PATIENCE_SECONDS = 30;
  private static final int ATTEMPTS = 3;

  /**
   * Runs the server until the shell's input ends, and then removes the folder. A shutdown hook
   * would race with the one that closes Spring's test contexts, and miss a JVM that is killed.
   */
  private static final String SUPERVISOR =
      """
      trap '' INT PIPE
      folder=$1; shift
      exec 3<&0
      (cd "$folder" && exec "$@") & server=$!
      { read -r _ <&3; kill -9 $server; } & watcher=$!
      wait $server
      kill $watcher 2>/dev/null
      rm -rf "$folder"
      """;

  private static ExpsetServer shared;

  private final int port;
  private final Process supervisor;
  private final StringBuffer startupLog = new StringBuffer();

  private ExpsetServer(Installation installation, String... settings) throws IOException {
    try (var probe = new ServerSocket(0, 1, InetAddress.getByName(HOST))) {
      port = probe.getLocalPort();
    }
    String folder = Files.createTempDirectory("expset-").toAbsolutePath().toString();
    var command = new ArrayList<>(List.of("/bin/sh", "-c", SUPERVISOR, "sh", folder));
    command.add(installation.server().toString());
    command.addAll(List.of("--loadmodule", installation.module().toString()));
    command.addAll(List.of("--bind", HOST, "--port", Integer.toString(port), "--save", ""));
    command.addAll(List.of(settings));
    supervisor = new ProcessBuilder(command).redirectErrorStream(true).start();
  }

  /** The server that all tests in this JVM share. The first call starts it. Do not close it. */
  public static synchronized ExpsetServer shared() {
    if (shared == null) {
      shared = start();
    }
    return shared;
  }

  /**
   * Starts a server of the caller's own.
   *
   * @param settings more arguments for it, such as {@code "--maxmemory", "10mb"}
   * @throws IllegalStateException with what to install, or with the log of a server that failed
   */
  public static ExpsetServer start(String... settings) {
    return start(Installation.find(System.getenv()), settings);
  }

  static ExpsetServer start(Installation installation, String... settings) {
    try {
      for (int attempt = 1; ; attempt++) {
        var server = new ExpsetServer(installation, settings);
        if (server.awaitReady()) {
          return server;
        }
        server.close();
        // Another process may take the port first.
        if (attempt == ATTEMPTS || server.startupLog.indexOf("Address already in use") < 0) {
          throw new IllegalStateException("The server did not start:\n" + server.startupLog);
        }
      }
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  public String host() {
    return HOST;
  }

  public int port() {
    return port;
  }

  /** As {@code redis://host:port}. */
  public String url() {
    return "redis://" + HOST + ":" + port;
  }

  /** Deletes all its keys. */
  public void flush() {
    try (var socket = new Socket(HOST, port)) {
      socket.setSoTimeout(PATIENCE_SECONDS * 1000);
      socket.getOutputStream().write("FLUSHALL\r\n".getBytes(UTF_8));
      String reply =
          new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8)).readLine();
      if (!"+OK".equals(reply)) {
        throw new IllegalStateException("The server was not emptied: " + reply);
      }
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  /** Kills the server, and returns once it is gone. */
  @Override
  public void close() {
    try {
      supervisor.getOutputStream().close();
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
    supervisor.onExit().join();
  }

  private boolean awaitReady() {
    var ready = new CompletableFuture<Boolean>();
    var reader = new Thread(() -> readLog(ready), "expset-server-log");
    reader.setDaemon(true);
    reader.start();
    return ready.completeOnTimeout(false, PATIENCE_SECONDS, TimeUnit.SECONDS).join();
  }

  /** Reads to the end, since a full pipe would block the server. */
  private void readLog(CompletableFuture<Boolean> ready) {
    try (BufferedReader log = supervisor.inputReader(UTF_8)) {
      for (String line = log.readLine(); line != null; line = log.readLine()) {
        if (line.contains("Ready to accept")) {
          ready.complete(true);
        } else if (!ready.isDone()) {
          startupLog.append(line).append('\n');
        }
      }
    } catch (IOException failure) {
      startupLog.append(failure);
    }
    ready.complete(false);
  }
}
