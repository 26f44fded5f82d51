package expset;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;

/** All that one {@link Expset} shares among its holds, reservations and watches. */
final class Session {
  final Topology topology;

  /** A hold's commands all go here, which keeps them in order, and clear of large replies. */
  final Lane holds;

  final Lane budgets;
  final Lane snapshots;
  final Heartbeat heartbeat = new Heartbeat();
  final Executor listeners = Background.inOrder("expset-listeners");
  final Set<Hold> openHolds = ConcurrentHashMap.newKeySet();
  final Set<Watch> openWatches = ConcurrentHashMap.newKeySet();
  private final Set<Lane> privateLanes = ConcurrentHashMap.newKeySet();

  /** Once it is set, an unknown command means that the module is being reloaded. */
  volatile boolean sawModule;

  private final Map<Integer, FeedReader> readers = new HashMap<>();
  private volatile boolean closed;

  Session(Backend backend) {
    topology = new Topology(backend);
    holds = new Lane(topology);
    budgets = new Lane(topology);
    snapshots = new Lane(topology);
  }

  Object call(Command command) {
    checkOpen();
    return topology.backend.call(command);
  }

  /** A lane for one call that blocks. Closing the session ends that call. */
  Lane borrowLane() {
    var lane = new Lane(topology);
    privateLanes.add(lane);
    if (closed) {
      lane.close();
    }
    return lane;
  }

  void giveBack(Lane lane) {
    privateLanes.remove(lane);
    lane.close();
  }

  void checkOpen() {
    if (closed) {
      throw Failures.closed();
    }
  }

  synchronized void follow(FeedReader.Cursor cursor) {
    readers.compute(
        topology.slot(cursor.feed),
        (slot, reader) ->
            reader != null && reader.add(cursor) ? reader : new FeedReader(this, cursor).start());
  }

  void close() {
    closed = true;
    // First, or the releases below would grant this session's own waits.
    privateLanes.forEach(Lane::close);
    openWatches.forEach(Watch::close);
    long longest = openHolds.stream().mapToLong(Hold::leavingTime).max().orElse(0);
    Background.awaitAtMost(
        CompletableFuture.allOf(
            openHolds.stream().map(Hold::revoke).toArray(CompletableFuture<?>[]::new)),
        longest);
    List.of(holds, budgets, snapshots).forEach(Lane::close);
    synchronized (this) {
      readers.values().forEach(FeedReader::close);
    }
    topology.backend.close();
  }
}
