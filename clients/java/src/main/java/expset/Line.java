package expset;

import static expset.Background.SECOND;
import static expset.Background.now;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;

/**
 * One connection to one node. What is queued while it waits for replies goes out as the next
 * pipeline.
 */
final class Line {
  private static final int BATCH = 1_000;

  /** Servers and firewalls drop idle connections, and firewalls do not say so. */
  private static final long STALE = 30 * SECOND;

  /** Gets the replies, or else the first failure. It must not block. */
  interface Outcome {
    void accept(List<Object> replies, ExpsetException failure);
  }

  record Request(List<Command> commands, long giveUpAt, Outcome outcome) {}

  private final Topology topology;
  private final String node;
  private final Queue<Request> queue = new ArrayDeque<>();
  private Backend.Wire wire;
  private boolean working;
  private boolean retired;
  private long lastProgress;

  Line(Topology topology, String node) {
    this.topology = topology;
    this.node = node;
  }

  synchronized void add(Request request) {
    queue.add(request);
    if (!working) {
      if (now() - lastProgress > STALE) {
        disconnect();
      }
      working = true;
      lastProgress = now();
      Background.run(this::work);
    }
  }

  synchronized boolean isSilentFor(long nanos) {
    return working && now() - lastProgress >= nanos;
  }

  synchronized boolean isIdle() {
    return !working;
  }

  /** Sends nothing more. Replies that are on their way still count, since it may only be slow. */
  synchronized void retire() {
    retired = true;
    List<Request> unsent = take(queue.size());
    Background.run(() -> fail(unsent, Failures.silence()));
    if (!working) {
      disconnect();
    }
  }

  synchronized void close() {
    retire();
    disconnect();
  }

  private void work() {
    while (hasWork()) {
      List<Request> batch = null;
      try {
        Backend.Wire current = connect();
        batch = take(BATCH);
        if (!batch.isEmpty()) {
          exchange(current, batch);
        }
      } catch (Exception failure) {
        disconnect();
        topology.doubt();
        fail(batch == null ? take(Integer.MAX_VALUE) : batch, Failures.ofConnection(failure));
      }
    }
  }

  private synchronized boolean hasWork() {
    lastProgress = now();
    working = !queue.isEmpty();
    if (retired) {
      disconnect();
    }
    return working;
  }

  private Backend.Wire connect() throws Exception {
    synchronized (this) {
      if (wire != null) {
        return wire;
      }
    }
    Backend.Wire opened = topology.open(node);
    synchronized (this) {
      wire = opened;
      lastProgress = now();
    }
    return opened;
  }

  private void exchange(Backend.Wire current, List<Request> batch) throws Exception {
    List<Command> commands = new ArrayList<>(batch.size());
    long giveUpAt = now() + SECOND;
    for (Request request : batch) {
      commands.addAll(request.commands());
      giveUpAt = Math.max(giveUpAt, request.giveUpAt());
    }
    List<Object> replies = current.exchange(commands, giveUpAt - now());
    int start = 0;
    for (Request request : batch) {
      List<Object> own = replies.subList(start, start + request.commands().size());
      start += own.size();
      request.outcome().accept(own, firstFailure(own));
    }
  }

  private ExpsetException firstFailure(List<Object> replies) {
    for (Object reply : replies) {
      if (reply instanceof ExpsetException failure) {
        if (Failures.code(failure).equals("READONLY")) {
          // The node was demoted, and a new connection finds the new primary.
          disconnect();
        }
        return failure;
      }
    }
    return null;
  }

  private synchronized List<Request> take(int most) {
    List<Request> batch = new ArrayList<>();
    while (batch.size() < most && !queue.isEmpty()) {
      batch.add(queue.remove());
    }
    return batch;
  }

  private synchronized void disconnect() {
    if (wire != null) {
      wire.close();
      wire = null;
    }
  }

  private static void fail(List<Request> requests, ExpsetException failure) {
    requests.forEach(request -> request.outcome().accept(null, failure));
  }
}
