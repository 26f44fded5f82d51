package expset.internal;

import static expset.internal.Moment.MILLISECOND;
import static expset.internal.Moment.SECOND;

import expset.Event;
import expset.ExpsetException;
import expset.internal.Library.Wire;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.BiConsumer;

/** One ordered, pipelined connection to a node. It opens when it is needed, and never resends. */
final class Connection {
  /** The longest that a connection may owe a reply, or take to open. */
  static final long PATIENCE = 2_500 * MILLISECOND;

  static final long IDLE = 60 * SECOND;
  private static final int RENEWAL_WINDOW = 1_024;

  /** Requests that go together. The outcome has their replies, or else the first failure. */
  final class Exchange {
    final List<Request> requests;
    boolean written;

    /** Null once it is withdrawn. Then it is not written, if it has not been. */
    BiConsumer<List<Object>, ExpsetException> outcome;

    private final List<Object> replies = new ArrayList<>(1);
    private ExpsetException failure;
    private int size;

    private Exchange(List<Request> requests) {
      this.requests = requests;
      requests.forEach(request -> size += request.bytes);
    }

    boolean isOnItsWay() {
      return unanswered.contains(this);
    }

    /** The wire's reader calls this for each request, outside the loop. */
    void add(Object reply) {
      replies.add(reply);
      if (failure == null && reply instanceof ExpsetException error) {
        failure = error;
      }
      if (replies.size() == requests.size()) {
        loop.run(() -> answered(this));
      }
    }
  }

  private final Session session;
  private final Loop loop;
  private final String node;
  private final int window;
  private final Deque<Exchange> renewals = new ArrayDeque<>();
  private final Deque<Exchange> others = new ArrayDeque<>();
  private final Deque<Exchange> unanswered = new ArrayDeque<>();

  /**
   * Stands for the current wire from the start of its opening, so that an old one's news is
   * ignored.
   */
  private Object generation;

  private Wire wire;
  private boolean writing;
  private long bytes;
  private long patience;
  private long quiet;
  private int failures;

  /** At most {@code window} exchanges are unanswered, so that renewals never queue behind many. */
  Connection(Session session, String node, int window) {
    this.session = session;
    this.loop = session.loop;
    this.node = node;
    this.window = window;
  }

  Exchange send(
      List<Request> requests,
      boolean renewal,
      long mayTake,
      BiConsumer<List<Object>, ExpsetException> outcome) {
    if (bytes == 0) {
      quiet = 0;
      patience = mayTake;
    }
    patience = Math.min(patience, mayTake);
    var exchange = new Exchange(requests);
    exchange.outcome = outcome;
    bytes += exchange.size;
    (renewal ? renewals : others).add(exchange);
    if (generation == null) {
      open(requests.get(0).key());
    }
    flush();
    return exchange;
  }

  boolean isInUse() {
    return generation != null;
  }

  boolean isFailing() {
    return failures > 0;
  }

  /** Silence is counted in ticks and not by the clock, so a pause of this process is none. */
  void tick(long length, boolean keepOpen) {
    if (bytes > 0 && quiet >= (wire == null ? PATIENCE : patience)) {
      fail(new Failures.Disconnected(Failures.SILENT, null));
    } else if (bytes == 0 && quiet >= IDLE && !keepOpen) {
      close(null);
    } else if (isInUse()) {
      quiet += length;
    }
  }

  void fail(ExpsetException cause) {
    if (isInUse()) {
      failures++;
      close(cause);
    }
  }

  void close(ExpsetException cause) {
    if (wire != null) {
      loop.afterwards(wire::close);
    }
    List<Exchange> failed = new ArrayList<>();
    for (Deque<Exchange> queue : List.of(unanswered, renewals, others)) {
      failed.addAll(queue);
      queue.clear();
    }
    generation = null;
    wire = null;
    writing = false;
    bytes = 0;
    quiet = 0;
    for (Exchange exchange : failed) {
      if (exchange.outcome != null) {
        exchange.outcome.accept(null, cause);
      }
    }
  }

  private void open(String key) {
    Object own = new Object();
    generation = own;
    session.router.startTicking();
    // Each call pauses between its own tries, but thousands of calls would leave no gap.
    long pause = Math.min(Math.max(0, failures - 1) * 10, 100);
    Loop.WORKERS.execute(
        () -> {
          try {
            Thread.sleep(pause);
            Wire opened = session.library.open(node, key, cause -> broke(own, cause));
            loop.run(() -> adopt(own, opened));
          } catch (Exception cause) {
            broke(own, cause);
          }
        });
  }

  private void adopt(Object own, Wire opened) {
    if (generation != own) {
      loop.afterwards(opened::close);
      return;
    }
    if (failures > 0) {
      session.tell(
          new Event(Event.Kind.RECONNECTED, null, null, null, null, opened.address(), null));
    }
    wire = opened;
    failures = 0;
    quiet = 0;
    flush();
  }

  private void broke(Object own, Throwable cause) {
    loop.run(
        () -> {
          if (generation == own) {
            fail(Failures.ofConnection(cause));
          }
        });
  }

  private void answered(Exchange exchange) {
    if (unanswered.remove(exchange)) {
      bytes -= exchange.size;
      quiet = 0;
      if (unanswered.size() <= window / 2) {
        flush();
      }
      if (exchange.outcome != null) {
        exchange.outcome.accept(exchange.replies, exchange.failure);
      }
    }
  }

  /** Writes after this step, so that all that the step sends is one write. */
  private void flush() {
    if (wire != null && !writing && next() != null) {
      writing = true;
      Wire own = wire;
      loop.afterwards(() -> write(own, false));
    }
  }

  private void write(Wire own, boolean onWorker) {
    List<Exchange> batch = loop.get(() -> take(own, onWorker));
    while (!batch.isEmpty()) {
      own.write(batch);
      batch = loop.get(() -> onWorker ? take(own, true) : handOver(own));
    }
  }

  private List<Exchange> take(Wire own, boolean onWorker) {
    if (own != wire || !(onWorker || wire.isReady(unanswered.size(), bytes))) {
      return handOver(own);
    }
    List<Exchange> batch = new ArrayList<>();
    for (Deque<Exchange> queue = next(); queue != null; queue = next()) {
      Exchange exchange = queue.remove();
      if (exchange.outcome == null) {
        bytes -= exchange.size;
      } else {
        exchange.written = true;
        unanswered.add(exchange);
        batch.add(exchange);
      }
    }
    writing = !batch.isEmpty();
    return batch;
  }

  /** Leaves the rest to a worker, so that no caller is kept writing for others. */
  private List<Exchange> handOver(Wire own) {
    if (own == wire) {
      writing = next() != null;
      if (writing) {
        loop.afterwards(() -> Loop.WORKERS.execute(() -> write(own, true)));
      }
    }
    return List.of();
  }

  private Deque<Exchange> next() {
    if (!renewals.isEmpty()) {
      return unanswered.size() < RENEWAL_WINDOW ? renewals : null;
    }
    return others.isEmpty() || unanswered.size() >= window ? null : others;
  }
}
