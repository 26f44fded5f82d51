package expset.internal;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.module.ModuleDescriptor.Version;
import java.util.Collection;
import java.util.List;
import java.util.Properties;
import java.util.function.Consumer;

/**
 * What the package needs from Jedis or Lettuce. No method runs in the loop but those that say so.
 */
public abstract class Library {
  enum Topology {
    SINGLE,
    SENTINEL,
    CLUSTER
  }

  /** A socket with the client's settings. It never reconnects or resends, and has no timeout. */
  interface Wire {
    /**
     * Whether this thread can write now, with no risk of blocking or of overtaking. In the loop.
     */
    boolean isReady(int unanswered, long bytes);

    /** Sends the requests, and hands each reply or error to its exchange. One thread at a time. */
    void write(List<Connection.Exchange> batch);

    /** Never blocks. */
    void close();

    String address();
  }

  final Topology topology;

  Library(Topology topology) {
    this.topology = topology;
  }

  /** Runs a command as the library runs the application's own. */
  abstract Object call(Request request);

  /** The nodes of a cluster that the library knows, or else the primary, as {@code host:port}. */
  abstract Collection<String> nodes();

  /** The key's slot in a cluster. In the loop. */
  abstract int slot(byte[] key);

  /** Returns once the server has answered. The key is one that the node serves, or null. */
  abstract Wire open(String node, String key, Consumer<Throwable> onBreak) throws Exception;

  abstract void close();

  /** Refuses a library that is too old. One that was repackaged without its version passes. */
  public static void require(Class<?> library, String artifact, String oldest) {
    var properties = new Properties();
    try (InputStream file =
        library.getResourceAsStream(
            "/META-INF/maven/" + artifact.replace(':', '/') + "/pom.properties")) {
      if (file != null) {
        properties.load(file);
      }
    } catch (IOException unreadable) {
      throw new UncheckedIOException(unreadable);
    }
    String version = properties.getProperty("version", oldest);
    if (Version.parse(version).compareTo(Version.parse(oldest)) < 0) {
      throw new IllegalStateException(
          "expset needs " + artifact + " " + oldest + " or later, not " + version);
    }
  }
}
