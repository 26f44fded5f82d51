package expset;

import static expset.Background.MILLISECOND;
import static expset.Background.SECOND;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.stream.Stream;

/**
 * A line to each node, for one kind of work. It follows redirections, and replaces a silent line.
 */
final class Lane {
  private static final int MOST_REDIRECTIONS = 5;
  private static final Command ASKING = new Command("ASKING");

  private final Topology topology;
  private final Map<String, Line> lines = new HashMap<>();
  private final List<Line> retired = new ArrayList<>();
  private boolean closed;

  /** Grows while new lines stay silent too, so that an outage does not pile up connections. */
  private volatile long leastPatience;

  Lane(Topology topology) {
    this.topology = topology;
  }

  /**
   * Sends commands once, together. A line that has been silent for {@code patience} is replaced
   * first.
   */
  void send(List<Command> commands, long patience, long giveUpAt, Line.Outcome outcome) {
    new Trip(commands, patience, giveUpAt, outcome).go(topology.nodeFor(commands.get(0)), false);
  }

  /** Sends a command once, and waits for its reply. */
  Object ask(Command command, long timeout) throws InterruptedException {
    var reply = new CompletableFuture<Object>();
    send(
        List.of(command),
        Call.PATIENCE,
        Background.now() + timeout,
        (replies, failure) -> {
          if (failure == null) {
            reply.complete(replies.get(0));
          } else {
            reply.completeExceptionally(failure);
          }
        });
    Future<?> timer =
        Background.after(timeout, () -> reply.completeExceptionally(Failures.silence()));
    try {
      return Background.await(reply);
    } finally {
      timer.cancel(false);
    }
  }

  synchronized void close() {
    closed = true;
    lines.values().forEach(Line::close);
    retired.forEach(Line::close);
  }

  private synchronized void enqueue(String node, long patience, Line.Request request) {
    if (closed) {
      Background.run(() -> request.outcome().accept(null, Failures.closed()));
      return;
    }
    Line line = lines.get(node);
    if (line != null && line.isSilentFor(Math.max(patience, leastPatience))) {
      leastPatience = Math.min(4 * SECOND, 2 * leastPatience + 50 * MILLISECOND);
      topology.doubt();
      retire(node);
      line = null;
    }
    if (line == null) {
      (topology.backend.isCluster() ? List.of(Backend.ANY_NODE) : List.copyOf(lines.keySet()))
          .forEach(this::retire);
      line = new Line(topology, node);
      lines.put(node, line);
    }
    line.add(request);
  }

  private void retire(String node) {
    Line line = lines.remove(node);
    if (line != null) {
      line.retire();
      retired.removeIf(Line::isIdle);
      retired.add(line);
    }
  }

  private final class Trip implements Line.Outcome {
    private final List<Command> commands;
    private final long patience;
    private final long giveUpAt;
    private final Line.Outcome outcome;
    private String node;
    private boolean asking;
    private int redirections;

    Trip(List<Command> commands, long patience, long giveUpAt, Line.Outcome outcome) {
      this.commands = commands;
      this.patience = patience;
      this.giveUpAt = giveUpAt;
      this.outcome = outcome;
    }

    void go(String to, boolean ask) {
      node = to;
      asking = ask;
      List<Command> sent =
          ask ? Stream.concat(Stream.of(ASKING), commands.stream()).toList() : commands;
      enqueue(to, patience, new Line.Request(sent, giveUpAt, this));
    }

    @Override
    public void accept(List<Object> replies, ExpsetException failure) {
      if (failure == null) {
        leastPatience = 0;
        outcome.accept(asking ? replies.subList(1, replies.size()) : replies, null);
      } else if (!redirect(failure.getMessage().split(" "))) {
        outcome.accept(null, failure);
      }
    }

    private boolean redirect(String[] words) {
      boolean moved = words[0].equals("MOVED");
      if (!(moved || words[0].equals("ASK"))
          || !topology.backend.isCluster()
          || ++redirections > MOST_REDIRECTIONS) {
        return false;
      }
      int colon = words[2].lastIndexOf(':');
      String to =
          Topology.address(words[2].substring(0, colon), words[2].substring(colon + 1), node);
      if (moved) {
        topology.moved(Integer.parseInt(words[1]), to);
      }
      go(to, !moved);
      return true;
    }
  }
}
