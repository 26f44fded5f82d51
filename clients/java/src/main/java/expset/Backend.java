package expset;

import java.util.Collection;
import java.util.List;

/** What this package needs from a client library. */
interface Backend {
  /** Stands for a node whose address only the library knows. */
  String ANY_NODE = "";

  /** Runs a command as the library runs the application's own. */
  Object call(Command command);

  boolean isCluster();

  /**
   * Outside a cluster, a name for the primary that changes when Sentinel picks another. Never
   * blocks.
   */
  String primary();

  /** The cluster's nodes, as far as the library knows them, as {@code host:port}. */
  Collection<String> nodes();

  /** The key's slot in a cluster. */
  int slot(byte[] key);

  /** Opens a connection with the client's settings, outside its pool. */
  Wire open(String node) throws Exception;

  void close();

  /** A connection that never reconnects or resends, and ignores the client's command timeout. */
  interface Wire extends AutoCloseable {
    /** Sends a pipeline. An error reply is an {@link ExpsetException} in the list. */
    List<Object> exchange(List<Command> commands, long timeoutNanos) throws Exception;

    /** Any thread may call it, which ends an exchange. */
    @Override
    void close();
  }
}
