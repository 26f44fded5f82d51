package expset;

import static expset.Background.SECOND;

import java.lang.System.Logger.Level;
import java.time.Instant;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** A copy of a set that follows its changes until it is closed. It is thread-safe. */
public final class Watch implements AutoCloseable {
  /** Long, so that a large snapshot is not asked for twice. */
  private static final long PATIENCE = 6 * SECOND;

  private record Start(String feed, Snapshot snapshot) {}

  private final Session session;
  private final String key;
  private final String givenFeed;
  private final WatchListener listener;
  private final Map<String, Optional<String>> members = new LinkedHashMap<>();
  private volatile ExpsetException trouble;
  private volatile boolean closed;

  Watch(Session session, String key, String feed, WatchListener listener) {
    this.session = session;
    this.key = key;
    this.givenFeed = feed;
    this.listener = Objects.requireNonNull(listener, "listener");
  }

  /** The key that is watched. */
  public String key() {
    return key;
  }

  /** A copy of the members and their values, as of the last change that the listener was given. */
  public synchronized Map<String, Optional<String>> members() {
    return Collections.unmodifiableMap(new LinkedHashMap<>(members));
  }

  /** Why {@link #members} may be out of date, or empty while it is right. */
  public Optional<ExpsetException> trouble() {
    return Optional.ofNullable(trouble);
  }

  /** Stops following. A call of the listener that has begun may still finish. */
  @Override
  public void close() {
    closed = true;
    trouble = new ExpsetException("the watch of '" + key + "' is closed", null);
    session.openWatches.remove(this);
  }

  boolean isClosed() {
    return closed;
  }

  Watch open() throws InterruptedException {
    session.checkOpen();
    Start start = Background.await(start());
    synchronized (this) {
      members.putAll(start.snapshot().members());
    }
    listener.onSnapshot(members());
    session.openWatches.add(this);
    session.follow(new FeedReader.Cursor(this, start.feed(), start.snapshot()));
    return this;
  }

  private CompletableFuture<Start> start() {
    CompletableFuture<String> feed =
        givenFeed != null
            ? CompletableFuture.completedFuture(givenFeed)
            : ask(Command.of("RULE", key), Call.PATIENCE)
                .thenApply(
                    reply ->
                        Rule.read(reply)
                            .flatMap(Rule::feed)
                            .orElseThrow(() -> new NoFeedException(key)));
    return feed.thenCompose(
        name ->
            ask(Snapshot.command(key, name), PATIENCE)
                .thenApply(reply -> new Start(name, Snapshot.read(reply))));
  }

  private CompletableFuture<Object> ask(Command command, long patience) {
    return new Call(session, session.snapshots, patience, command)
        .givingUpAfter(Math.max(Call.GIVE_UP, 3 * patience))
        .start()
        .answer
        .thenApply(Call.Answer::reply);
  }

  // The methods below run on the listeners' thread.

  /** Takes a new snapshot, and reports the difference as changes. */
  void resynchronize() {
    if (closed) {
      return;
    }
    CompletableFuture<Start> started = start();
    later(
        SECOND,
        () -> {
          if (!started.isDone() && trouble == null) {
            report(
                new ExpsetException(
                    "the feed had a gap, and the server has not yet given a new snapshot", null));
          }
        });
    started.whenCompleteAsync(
        (start, failure) -> {
          if (failure == null) {
            catchUp(start.snapshot().members());
            report(null);
            session.follow(new FeedReader.Cursor(this, start.feed(), start.snapshot()));
          } else {
            report(
                Failures.ofConnection(
                    failure instanceof CompletionException ? failure.getCause() : failure));
            later(SECOND, this::resynchronize);
          }
        },
        session.listeners);
  }

  /** Applies a feed's entry. False means that only a new snapshot can tell what happened. */
  boolean apply(Map<String, Object> entry) {
    String event = Replies.text(entry.get("event"));
    String member = Replies.text(entry.get("member"));
    if (member == null || event == null) {
      return false;
    }
    Optional<String> value = Replies.optional(entry.get("value"));
    Optional<Instant> at =
        Replies.optional(entry.get("at")).map(ms -> Replies.instant(Long.valueOf(ms)));
    switch (event) {
      case "joined", "updated" -> put(member, value, at);
      case "removed" -> remove(member, Optional.of(Change.Reason.REMOVED), at);
      case "expired" -> remove(member, Optional.of(Change.Reason.EXPIRED), at);
      case "trimmed" -> remove(member, Optional.of(Change.Reason.TRIMMED), at);
      default -> {
        return false;
      }
    }
    return true;
  }

  /** Says that the watch is in trouble, or with null that it is right. */
  void report(ExpsetException failure) {
    ExpsetException before = trouble;
    if (closed || (before == null && failure == null)) {
      return;
    }
    trouble = failure;
    if (failure == null) {
      tell(listener::onRecovery);
    } else if (before == null || !before.getMessage().equals(failure.getMessage())) {
      tell(() -> listener.onTrouble(failure));
    }
  }

  private void catchUp(Map<String, Optional<String>> current) {
    for (String member : members().keySet()) {
      if (!current.containsKey(member)) {
        remove(member, Optional.empty(), Optional.empty());
      }
    }
    current.forEach((member, value) -> put(member, value, Optional.empty()));
  }

  // Native writes are not in the feed, so an entry can contradict the view. The view decides.
  private void put(String member, Optional<String> value, Optional<Instant> at) {
    Optional<String> before;
    synchronized (this) {
      before = members.put(member, value);
    }
    if (!value.equals(before)) {
      var kind = before == null ? Change.Kind.JOINED : Change.Kind.UPDATED;
      tell(() -> listener.onChange(new Change(kind, member, value, Optional.empty(), at)));
    }
  }

  private void remove(String member, Optional<Change.Reason> reason, Optional<Instant> at) {
    Optional<String> value;
    synchronized (this) {
      value = members.remove(member);
    }
    if (value != null) {
      tell(() -> listener.onChange(new Change(Change.Kind.LEFT, member, value, reason, at)));
    }
  }

  private void tell(Runnable call) {
    try {
      if (!closed) {
        call.run();
      }
    } catch (RuntimeException | AssertionError failure) {
      Background.LOG.log(Level.ERROR, "a watch's listener failed", failure);
    }
  }

  private void later(long nanos, Runnable task) {
    Background.after(nanos, () -> session.listeners.execute(task));
  }
}
