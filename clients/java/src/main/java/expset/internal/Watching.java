package expset.internal;

import static expset.internal.Moment.nanos;
import static expset.internal.Moment.now;

import expset.Change;
import expset.Event;
import expset.ExpsetException;
import expset.WatchListener;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * Keeps a key watched in its node's inbox, and queues what it hears for the listeners' thread. It
 * gives the first snapshot. Public methods enter the loop.
 */
public final class Watching extends Pending<Map<String, Optional<String>>> {
  private static final int LONGEST_BACKLOG = 10_000;

  public final String key;
  public final View view;
  private final Subscription subscription;
  private final long deadline;
  private final Deque<Runnable> backlog = new ArrayDeque<>(1);

  /** True until {@link #begin}, so that nothing is delivered before. */
  private boolean delivering = true;

  private boolean opened;

  private int snapshotsBehind;
  private volatile ExpsetException trouble;

  /** Counts failures, so that a snapshot clears only the trouble that came before it. */
  private long troubles;

  Watching(Session session, String key, WatchListener listener, Duration timeout) {
    super(session);
    view = new View(listener);
    Request.check(key);
    this.key = key;
    subscription = new Subscription();
    deadline = now() + nanos(timeout);
  }

  /** Gives the listener the first snapshot, on this thread, and then all that came after it. */
  public Watching begin(Map<String, Optional<String>> members) {
    try {
      view.begin(members);
    } catch (RuntimeException failure) {
      stop();
      throw failure;
    }
    session.loop.run(this::delivered);
    return this;
  }

  public ExpsetException trouble() {
    return trouble;
  }

  public void stop() {
    session.loop.run(this::cancel);
  }

  @Override
  void start() {
    subscription.until(deadline).start();
  }

  @Override
  CompletableFuture<?> cancel() {
    if (!view.closed) {
      view.closed = true;
      trouble = new ExpsetException("the watch of '" + key + "' is closed", null);
      backlog.clear();
      session.calls.remove(this);
      subscription.stop();
      if (subscription.node != null && subscription.wasWritten()) {
        subscription.node.inbox().unwatch(key);
      }
    }
    return CompletableFuture.completedFuture(null);
  }

  private void snapshot(Map<String, Optional<String>> members) {
    if (!opened) {
      opened = true;
      subscription.withoutDeadline();
      succeed(members);
      session.calls.add(this);
      return;
    }
    session.tell(new Event(Event.Kind.SNAPSHOT, "watch", key, null, null, null, null));
    if (snapshotsBehind > 0) {
      dropBacklog();
    }
    snapshotsBehind++;
    long before = troubles;
    queue(
        () -> {
          view.catchUp(members);
          if (session.loop.get(() -> recover(before))) {
            view.tell(WatchListener::onRecovery);
          }
        });
  }

  private boolean recover(long troublesBefore) {
    snapshotsBehind = Math.max(0, snapshotsBehind - 1);
    boolean recovers = trouble != null && troubles == troublesBefore && !view.closed;
    trouble = recovers ? null : trouble;
    return recovers;
  }

  private void report(ExpsetException failure) {
    troubles++;
    boolean isNews = trouble == null || !trouble.getMessage().equals(failure.getMessage());
    trouble = failure;
    if (isNews) {
      queue(() -> view.tell(listener -> listener.onTrouble(failure)));
    }
    // The inbox logs a broken connection once for all its watches.
    if (isNews && !(failure instanceof Failures.Disconnected)) {
      session.loop.afterwards(
          () ->
              Loop.LOG.log(
                  Level.WARNING,
                  "the watch of '" + key + "' is out of date: " + failure.getMessage()));
    }
  }

  private void dropBacklog() {
    backlog.clear();
    snapshotsBehind = 0;
  }

  private void queue(Runnable news) {
    backlog.add(news);
    deliver();
  }

  private void deliver() {
    if (!delivering && !backlog.isEmpty()) {
      delivering = true;
      session.loop.afterwards(() -> session.listeners.execute(this::deliverNext));
    }
  }

  /** One at a time, so that a busy key does not starve the others. */
  private void deliverNext() {
    Runnable news = session.loop.get(backlog::poll);
    try {
      if (news != null) {
        news.run();
      }
    } finally {
      session.loop.run(this::delivered);
    }
  }

  private void delivered() {
    delivering = false;
    deliver();
  }

  private final class Subscription extends Inbox.Reader {
    private boolean inStep;

    Subscription() {
      super(
          Watching.this.session,
          List.of(Watching.this.key),
          (reply, failure) -> {
            cancel();
            fail(failure);
          });
    }

    @Override
    void send(boolean asking) {
      if (asking) {
        again();
      } else {
        join();
      }
    }

    @Override
    void opened(String name) {
      inbox = name;
      exchange(node.commands(), false, Request.of("WATCH", key, name));
    }

    @Override
    void replied(List<Object> replies) {}

    @Override
    void read(List<?> message) {
      String kind = Replies.text(message.get(0));
      Change change = inStep ? Replies.change(message) : null;
      if (kind.equals("snapshot")) {
        inStep = true;
        failures = 0;
        snapshot(Replies.members(message.get(2)));
      } else if (kind.equals("ended")) {
        failed(Failures.ofReply(Replies.text(message.get(2)), null));
      } else if (change != null && backlog.size() < LONGEST_BACKLOG) {
        queue(() -> view.apply(change));
      } else if (change != null) {
        // The listener is far behind. A new snapshot gives it the net effect.
        dropBacklog();
        again();
      }
    }

    @Override
    void failed(ExpsetException failure) {
      if (opened) {
        report(failure);
      }
      super.failed(failure);
    }

    @Override
    boolean outlasts(ExpsetException failure) {
      return opened;
    }

    @Override
    void abandonTry() {
      super.abandonTry();
      inStep = false;
    }
  }
}
