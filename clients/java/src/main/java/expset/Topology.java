package expset;

import static expset.Background.SECOND;
import static expset.Background.now;

import java.lang.System.Logger.Level;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReferenceArray;

/** Knows which node has a key, without asking, so that a dead node cannot hold up the heartbeat. */
final class Topology {
  private static final int SLOTS = 16_384;

  final Backend backend;
  private final AtomicReferenceArray<String> owners;
  private final AtomicLong nextRefresh = new AtomicLong();
  private final AtomicInteger turn = new AtomicInteger();

  Topology(Backend backend) {
    this.backend = backend;
    owners = new AtomicReferenceArray<>(backend.isCluster() ? SLOTS : 0);
  }

  /** Keys with the same slot can be in one command. */
  int slot(String key) {
    return backend.isCluster() ? backend.slot(Text.bytes(key)) : 0;
  }

  String nodeFor(Command command) {
    if (!backend.isCluster()) {
      return backend.primary();
    }
    return Objects.requireNonNullElse(
        owners.get(backend.slot(command.routingKey())), Backend.ANY_NODE);
  }

  Backend.Wire open(String node) throws Exception {
    if (backend.isCluster() && node.equals(Backend.ANY_NODE)) {
      return backend.open(nextNode());
    }
    return backend.open(node);
  }

  void moved(int slot, String node) {
    owners.set(slot, node);
    doubt();
  }

  /** Reads the cluster's layout again, in the background. */
  void doubt() {
    long due = nextRefresh.get();
    if (backend.isCluster() && now() >= due && nextRefresh.compareAndSet(due, now() + SECOND / 2)) {
      Background.run(
          () -> {
            try {
              primaries();
            } catch (ExpsetException failure) {
              Background.LOG.log(Level.DEBUG, "cannot read the cluster's layout", failure);
            }
          });
    }
  }

  /** Asks the cluster, and remembers its answer. */
  Set<String> primaries() {
    if (!backend.isCluster()) {
      return Set.of(backend.primary());
    }
    for (int left = backend.nodes().size(); ; left--) {
      try {
        return learnFrom(nextNode());
      } catch (Failures.NoReply failure) {
        if (left <= 1) {
          throw failure;
        }
      }
    }
  }

  /** Runs one command on a connection that is opened for it. */
  Object ask(String node, Command command) {
    try (Backend.Wire wire = open(node)) {
      Object reply = wire.exchange(List.of(command), 5 * SECOND).get(0);
      if (reply instanceof ExpsetException failure) {
        throw failure;
      }
      return reply;
    } catch (Exception failure) {
      if (failure instanceof InterruptedException) {
        Thread.currentThread().interrupt();
      }
      throw Failures.ofConnection(failure);
    }
  }

  /** A node that does not know its own host leaves it out. */
  static String address(String host, Object port, String toldBy) {
    boolean known = host != null && !host.isEmpty();
    return (known ? host : toldBy.substring(0, Math.max(0, toldBy.lastIndexOf(':')))) + ":" + port;
  }

  private Set<String> learnFrom(String node) {
    Set<String> primaries = new LinkedHashSet<>();
    for (Object item : Replies.list(ask(node, new Command("CLUSTER").add("SLOTS")))) {
      List<?> range = Replies.list(item);
      List<?> primary = Replies.list(range.get(2));
      String owner = address(Replies.text(primary.get(0)), primary.get(1), node);
      primaries.add(owner);
      for (long slot = Replies.number(range.get(0)); slot <= Replies.number(range.get(1)); slot++) {
        owners.set((int) slot, owner);
      }
    }
    return primaries;
  }

  private String nextNode() {
    List<String> nodes = List.copyOf(backend.nodes());
    return nodes.get(Math.floorMod(turn.getAndIncrement(), nodes.size()));
  }
}
