package expset.internal;

import static expset.internal.Moment.MILLISECOND;
import static expset.internal.Moment.now;

import expset.ExpsetException;
import expset.Text;
import expset.internal.Library.Topology;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;

/**
 * Knows which node has a key, and finds out again in the background.
 *
 * <p>In a cluster it asks one node for {@code CLUSTER SLOTS}. Jedis does not show its own table,
 * and Lettuce's reload waits for every node, so one that is frozen would hold up a failover.
 */
final class Router {
  private static final long TICK = 100 * MILLISECOND;
  private static final int TICKS_A_SECOND = 10;

  /** A server's connections, none of which opens before it is needed. */
  record Node(String address, Connection commands, Connection replicas, Inbox inbox) {
    private void close(ExpsetException cause) {
      commands.fail(cause);
      replicas.fail(cause);
      inbox.end(cause);
    }
  }

  private final Session session;
  private final Library library;
  private final Map<String, Node> nodes = new HashMap<>();

  /** The node of each slot. Outside a cluster there is one slot. */
  private final Node[] owners;

  private final Loop.Timer ticker;
  private final Loop.Timer refresher;
  private List<Consumer<ExpsetException>> awaitingRefresh = new ArrayList<>();
  private boolean refreshing;
  private long nextRefresh;
  private int turn;
  private int ticks;
  private int idleTicks;

  Router(Session session) {
    this.session = session;
    library = session.library;
    owners = new Node[library.topology == Topology.CLUSTER ? 16_384 : 1];
    ticker = session.loop.new Timer();
    refresher = session.loop.new Timer();
    if (library.topology == Topology.SINGLE) {
      owners[0] = at(library.nodes().iterator().next());
    }
  }

  int slot(String key) {
    return owners.length == 1 ? 0 : library.slot(Text.bytes(key));
  }

  /** Null if that is not known. */
  Node node(String key) {
    return owners[slot(key)];
  }

  List<Node> primaries() {
    return Arrays.stream(owners).filter(Objects::nonNull).distinct().toList();
  }

  /**
   * The node that a {@code MOVED} or an {@code ASK} names, or null if this is no cluster's client.
   */
  Node follow(ExpsetException redirection, Node from) {
    if (library.topology != Topology.CLUSTER) {
      return null;
    }
    String[] words = redirection.getMessage().split(" ");
    int colon = words[2].lastIndexOf(':');
    Node to = at(words[2].substring(0, colon), words[2].substring(colon + 1), from);
    if (words[0].equals("MOVED")) {
      owners[Integer.parseInt(words[1])] = to;
    }
    return to;
  }

  void refresh() {
    if (!refreshing && !session.closed && library.topology != Topology.SINGLE) {
      refreshing = true;
      refresher.set(nextRefresh - now(), () -> Loop.WORKERS.execute(this::askLibrary));
    }
  }

  /** The same, and then gives the failure or null. */
  void refresh(Consumer<ExpsetException> then) {
    awaitingRefresh.add(then);
    refresh();
  }

  void startTicking() {
    idleTicks = 0;
    if (!ticker.isSet()) {
      ticker.set(TICK, this::tick);
    }
  }

  void close() {
    ticker.cancel();
    refresher.cancel();
    refreshed(Failures.closed());
    List.copyOf(nodes.values()).forEach(node -> node.close(Failures.closed()));
  }

  private void tick() {
    boolean inUse = false;
    for (Node node : List.copyOf(nodes.values())) {
      // A grant that comes by the inbox must find the renewals' connection open.
      node.commands.tick(TICK, node.inbox.isInUse());
      node.replicas.tick(TICK, false);
      node.inbox.tick(TICK);
      inUse |= node.commands.isInUse() || node.replicas.isInUse() || node.inbox.isInUse();
    }
    idleTicks = inUse ? 0 : idleTicks + 1;
    boolean goesOn = idleTicks < 5 * TICKS_A_SECOND;
    if (goesOn && !ticker.isSet()) {
      ticker.set(TICK, this::tick);
    }
    if (library.topology == Topology.SENTINEL && !goesOn) {
      // Nothing follows Sentinel from here on, so the next call has to ask.
      owners[0] = null;
    } else if (library.topology == Topology.SENTINEL && ++ticks % TICKS_A_SECOND == 0) {
      // After a failover, the old primary can go on taking writes for seconds.
      refresh();
    }
  }

  private void askLibrary() {
    try {
      List<String> known = List.copyOf(library.nodes());
      session.loop.run(() -> learn(known));
    } catch (RuntimeException failure) {
      session.loop.run(() -> refreshed(Failures.ofConnection(failure)));
    }
  }

  private void learn(List<String> known) {
    if (session.closed) {
      return;
    }
    if (library.topology == Topology.CLUSTER) {
      askForSlots(known);
      return;
    }
    Node before = owners[0];
    owners[0] = at(known.get(0));
    if (before != null && before != owners[0]) {
      before.close(new Failures.Disconnected("Sentinel has chosen another primary", null));
    }
    refreshed(null);
  }

  private void askForSlots(List<String> known) {
    known.forEach(this::at);
    List<Node> all = List.copyOf(nodes.values());
    List<Node> healthy = all.stream().filter(node -> !node.commands.isFailing()).toList();
    List<Node> choice = healthy.isEmpty() ? all : healthy;
    Node asked = choice.get(Math.floorMod(turn++, choice.size()));
    asked.commands.send(
        List.of(new Request("CLUSTER", "SLOTS")),
        true,
        Connection.PATIENCE,
        (replies, failure) -> {
          if (failure == null) {
            Replies.list(replies.get(0)).forEach(range -> assign(Replies.list(range), asked));
          }
          refreshed(failure);
        });
  }

  private void assign(List<?> range, Node toldBy) {
    List<?> primary = Replies.list(range.get(2));
    Node owner = at(Replies.text(primary.get(0)), primary.get(1), toldBy);
    Arrays.fill(
        owners, (int) Replies.number(range.get(0)), (int) Replies.number(range.get(1)) + 1, owner);
  }

  private void refreshed(ExpsetException failure) {
    refreshing = false;
    nextRefresh = now() + TICK;
    List<Consumer<ExpsetException>> waiting = awaitingRefresh;
    awaitingRefresh = new ArrayList<>();
    waiting.forEach(then -> then.accept(failure));
  }

  /** A node that does not know its own host leaves it out. */
  private Node at(String host, Object port, Node toldBy) {
    boolean given = host != null && !host.isEmpty();
    return at((given ? host : toldBy.address.replaceFirst(":\\d+$", "")) + ":" + port);
  }

  private Node at(String address) {
    return nodes.computeIfAbsent(
        address,
        unknown -> {
          var commands = new Connection(session, address, 256);
          return new Node(
              address,
              commands,
              new Connection(session, address, 1),
              new Inbox(session, address, commands));
        });
  }
}
