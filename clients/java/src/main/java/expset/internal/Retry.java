package expset.internal;

import static expset.internal.Moment.MILLISECOND;
import static expset.internal.Moment.now;

import expset.ExpsetException;
import expset.UnavailableException;
import expset.internal.Router.Node;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * Sends a command that is safe to repeat until it is answered, by the table in docs/packages.md.
 */
class Retry {
  private static final Request ASKING = new Request("ASKING");
  private static final long FIRST_PAUSE = 20 * MILLISECOND;

  final Session session;
  final String key;
  long patience = Connection.PATIENCE;
  long longestPause = 500 * MILLISECOND;

  /** Whether it goes ahead of unsent commands. */
  boolean renewal;

  /** Where the latest try went. */
  Node node;

  /** From before the latest try was written. */
  Moment sentAt;

  /** Whether an earlier try may have run without its reply being seen. */
  boolean uncertain;

  ExpsetException lastFailure;
  long deadline;
  int failures;
  private final Supplier<Request> request;
  private final BiConsumer<Object, ExpsetException> outcome;
  private final Loop.Timer timeout;
  private final Loop.Timer pause;
  private Connection.Exchange exchange;
  private boolean written;
  private boolean running;

  /** The request is built anew for each try. The outcome has the reply, or else the failure. */
  Retry(
      Session session,
      String key,
      Supplier<Request> request,
      BiConsumer<Object, ExpsetException> outcome) {
    this.session = session;
    this.key = key;
    this.request = request;
    this.outcome = outcome;
    timeout = session.loop.new Timer();
    pause = session.loop.new Timer();
  }

  /** Fails at that time, even if a try is on its way. */
  final Retry until(long time) {
    deadline = time;
    timeout.set(time - now(), this::timedOut);
    return this;
  }

  final void withoutDeadline() {
    timeout.cancel();
  }

  final void start() {
    running = true;
    failures = 0;
    attempt();
  }

  /** Ends it with no outcome. */
  void stop() {
    running = false;
    timeout.cancel();
    abandonTry();
  }

  final void finish(Object reply, ExpsetException failure) {
    if (running) {
      stop();
      outcome.accept(reply, failure);
    }
  }

  /** Whether any try may have reached the server. Ask after it has ended. */
  final boolean wasWritten() {
    return written;
  }

  Node route() {
    return session.router.node(key);
  }

  /** Makes one try at {@link #node}. */
  void send(boolean asking) {
    exchange(node.commands(), asking, request.get());
  }

  void replied(List<Object> replies) {
    finish(replies.get(0), null);
  }

  /** Whether to retry an error that the table does not. */
  boolean outlasts(ExpsetException failure) {
    return false;
  }

  void timedOut() {
    finish(null, unavailable());
  }

  final UnavailableException unavailable() {
    var cause =
        lastFailure == null ? new Failures.Disconnected(Failures.SILENT, null) : lastFailure;
    return new UnavailableException(key, cause);
  }

  void abandonTry() {
    pause.cancel();
    if (exchange != null) {
      written |= exchange.written;
      exchange.outcome = null;
      exchange = null;
    }
  }

  final Connection.Exchange exchange(Connection connection, boolean asking, Request... requests) {
    sentAt = Moment.current();
    exchange =
        connection.send(
            asking
                ? Stream.concat(Stream.of(ASKING), Stream.of(requests)).toList()
                : List.of(requests),
            renewal,
            patience,
            (replies, failure) -> {
              uncertain |= replies == null && exchange.written;
              written |= exchange.written;
              exchange = null;
              if (failure == null) {
                replied(asking ? replies.subList(1, replies.size()) : replies);
              } else {
                failed(failure);
              }
            });
    return exchange;
  }

  /** The table. */
  void failed(ExpsetException failure) {
    abandonTry();
    lastFailure = failure;
    String code = failure instanceof Failures.Disconnected ? "" : Failures.code(failure);
    switch (code) {
      case "", "CLUSTERDOWN" -> session.router.refresh();
      case "READONLY", "MASTERDOWN", "UNBLOCKED" -> {
        session.router.refresh();
        if (node != null) {
          var demoted = new Failures.Disconnected("the server is no longer the primary", failure);
          node.commands().fail(demoted);
          node.replicas().fail(demoted);
        }
      }
      case "MOVED", "ASK" -> {
        Node to = session.router.follow(failure, node);
        if (to == null && !outlasts(failure)) {
          finish(null, failure);
        } else if (to != null && code.equals("ASK")) {
          node = to;
          send(true);
          return;
        }
        session.router.refresh();
      }
      case "TRYAGAIN", "LOADING", "BUSY", "OOM", "NOREPLICAS", "MISCONF", "NOINBOX" -> {}
      default -> {
        if (!outlasts(failure)) {
          finish(null, failure);
        }
      }
    }
    again();
  }

  /** Tries again, after the pause that is due. */
  final void again() {
    abandonTry();
    if (running && (failures++ == 0 || session.closed)) {
      attempt();
    } else if (running) {
      pause.set(Math.min(longestPause, FIRST_PAUSE << Math.min(failures - 2, 5)), this::attempt);
    }
  }

  private void attempt() {
    if (session.closed) {
      finish(null, Failures.closed());
      return;
    }
    node = route();
    if (node != null) {
      send(false);
      return;
    }
    session.router.refresh(
        failure -> {
          if (running && route() != null) {
            attempt();
          } else if (running) {
            failed(
                failure != null
                    ? failure
                    : Failures.ofReply("CLUSTERDOWN no node has the key", null));
          }
        });
  }
}
