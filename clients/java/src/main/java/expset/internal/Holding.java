package expset.internal;

import static expset.internal.Moment.MILLISECOND;
import static expset.internal.Moment.nanos;
import static expset.internal.Moment.now;

import expset.Event;
import expset.ExpsetException;
import expset.HoldLostException;
import expset.UnavailableException;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** A hold or a lease, from its grant until it has been left. Public methods enter the loop. */
public final class Holding {
  /** The server rounds its clock and the ttl to the millisecond. */
  private static final long ROUNDING = 2 * MILLISECOND;

  public final Terms terms;
  final long ttl;
  long dueAt = -1;
  private final Session session;
  private final CompletableFuture<HoldLostException> lost = new CompletableFuture<>();
  private final List<Retry> valueWrites = new ArrayList<>();
  private long token;
  private String value;
  private Moment grantedAt;
  private long takenUntil;

  /** When the last confirmed write was sent. The server's deadline is at least a ttl after it. */
  private Moment confirmedAt;

  private Request renewal;
  private Retry renewing;
  private Errand last;
  private boolean lingers;
  private boolean rejoining;
  private boolean closed;
  private boolean left;
  private HoldLostException loss;

  Holding(Session session, Terms terms) {
    this.session = session;
    this.terms = terms;
    ttl = Math.min(nanos(terms.ttl()), nanos(terms.stay().atMost()));
    value = terms.value();
  }

  public long token() {
    return token;
  }

  public boolean isHeld() {
    return session.loop.get(this::check);
  }

  public void onLost(Consumer<? super HoldLostException> listener) {
    lost.thenAcceptAsync(cause -> Loop.guard(() -> listener.accept(cause)), Loop.WORKERS);
  }

  public Pending<Void> setValue(String newValue) {
    Request.check(newValue);
    var call = new Pending<Void>(session);
    session.loop.run(
        () -> {
          if (closed) {
            throw new IllegalStateException("the hold on " + terms + " is closed");
          } else if (check() || rejoining) {
            writeValue(newValue, call);
          } else {
            report(call);
          }
        });
    return call;
  }

  /** Leaves, and fails if it had been lost. */
  public Pending<Void> close() {
    var call = new Pending<Void>(session);
    session.loop.run(
        () -> {
          check();
          if (closed) {
            call.succeed(null);
          } else if (left) {
            report(call);
          } else {
            leave(call);
          }
          closed = true;
        });
    return call;
  }

  void granted(Moment time, long newToken) {
    grantedAt = time;
    confirmedAt = time;
    token = newToken;
    takenUntil = now() + nanos(terms.stay().atLeast());
  }

  void confirm(Moment sentAt, long newToken) {
    confirmedAt = sentAt;
    token = newToken;
  }

  void begin() {
    session.holds.add(this);
    session.renewer.schedule(this, nextBeat(confirmedAt.nanos()));
  }

  /** How long it is certain to be held. */
  long remaining() {
    return Math.min(ttl - confirmedAt.age(), untilAtMost()) - ROUNDING;
  }

  /** The ttl to send now. */
  Duration ttlToSend() {
    boolean begun = grantedAt != null;
    long most = begun ? Math.min(ttl, untilAtMost()) : ttl;
    long least = begun ? takenUntil - now() : nanos(terms.stay().atLeast());
    return Duration.ofNanos(Math.max(MILLISECOND, Math.max(most, least)));
  }

  Request renewal() {
    Duration time = ttlToSend();
    if (!time.equals(terms.ttl())) {
      return terms.renewal(time);
    }
    if (renewal == null) {
      renewal = terms.renewal(time);
    }
    return renewal;
  }

  long patience() {
    return Math.max(250 * MILLISECOND, Math.min(ttl / 4, Connection.PATIENCE));
  }

  /** How long leaving may keep its caller. */
  long leavingTime() {
    return Math.min(nanos(terms.timeout()), ttl / 4 * 3);
  }

  void beat() {
    if (!check()) {
      return;
    }
    if (renewing == null) {
      renew(this::renewal, this::renewed);
    }
    session.renewer.schedule(this, nextBeat(now()));
  }

  /** Ends it from outside its block. Only the block hears of that as a loss. */
  void revoke() {
    leave(new Pending<>(session));
    signal(new HoldLostException("the hold on " + terms + " ended: its Expset was closed", null));
  }

  /** Releases it outright, for a caller that never got it. */
  CompletableFuture<?> abandon() {
    stop();
    if (last == null) {
      sendLast(terms::release, (reply, failure) -> {});
    }
    return last.done;
  }

  private boolean check() {
    if (!left && !rejoining && loss == null && remaining() <= 0) {
      miss(
          untilAtMost() <= ROUNDING
              ? "it has lasted its atMost"
              : "no renewal was confirmed for a whole ttl",
          renewing == null ? null : renewing.lastFailure);
    }
    return !left && !rejoining && loss == null;
  }

  private long untilAtMost() {
    return nanos(terms.stay().atMost()) - grantedAt.age();
  }

  /** A third of the ttl later, on a grid so that holds fall due together, or else the deadline. */
  private long nextBeat(long from) {
    long grid = Math.max(1, Math.min(ttl / 30, 100 * MILLISECOND));
    long time = Math.min((from + ttl / 3) / grid * grid, now() + remaining());
    return Math.max(time, now() + MILLISECOND / 10);
  }

  private void renew(Supplier<Request> request, BiConsumer<Object, ExpsetException> outcome) {
    renewing =
        new Retry(session, terms.key(), request, outcome) {
          @Override
          boolean outlasts(ExpsetException failure) {
            return rejoining || !Failures.code(failure).equals("WRONGTYPE");
          }

          @Override
          void replied(List<Object> replies) {
            if (rejoining && terms.maxCard() != null && !Replies.flag(replies.get(0))) {
              again();
            } else {
              super.replied(replies);
            }
          }
        };
    renewing.renewal = true;
    renewing.patience = patience();
    renewing.longestPause = Math.min(renewing.longestPause, ttl / 10);
    renewing.start();
  }

  private void renewed(Object reply, ExpsetException failure) {
    Moment sentAt = renewing.sentAt;
    // A reply that comes after the deadline does not undo the loss.
    if (!check()) {
      return;
    }
    renewing = null;
    if (failure != null || !Replies.flag(reply)) {
      miss("the server no longer has it", failure);
      return;
    }
    confirmedAt = sentAt;
    if (now() - sentAt.nanos() > ttl / 3) {
      beat();
    }
  }

  private void miss(String reason, ExpsetException cause) {
    stopRenewing();
    if (!terms.stay().rejoin()) {
      lose(reason, cause);
      return;
    }
    announce(reason, cause);
    rejoining = true;
    renew(
        () -> terms.add(terms.ttl()).option("MAXCARD", terms.maxCard()).option("VALUE", value),
        (reply, failure) -> {
          if (failure == null) {
            confirmedAt = renewing.sentAt;
            renewing = null;
            rejoining = false;
            begin();
          }
        });
  }

  private void lose(String reason, ExpsetException cause) {
    if (loss == null) {
      signal(new HoldLostException(announce(reason, cause), cause));
    }
  }

  private void signal(HoldLostException cause) {
    if (loss == null) {
      loss = cause;
      session.loop.afterwards(() -> lost.complete(loss));
    }
  }

  private String announce(String reason, ExpsetException cause) {
    String message = "the hold on " + terms + " was lost: " + reason;
    session.loop.afterwards(() -> Loop.LOG.log(Level.WARNING, message));
    session.tell(
        new Event(Event.Kind.LOST, terms.helper(), terms.key(), terms.member(), null, null, cause));
    return message;
  }

  private void writeValue(String newValue, Pending<Void> call) {
    String oldValue = value;
    value = newValue;
    var write = new Retry[1];
    write[0] =
        new Retry(
            session,
            terms.key(),
            () -> terms.renewal(ttlToSend()).option("VALUE", value),
            (reply, failure) -> {
              valueWrites.remove(write[0]);
              if (failure != null) {
                // A value that the server refused would also fail each rejoin.
                if (!(failure instanceof UnavailableException) && newValue.equals(value)) {
                  value = oldValue;
                }
                call.fail(failure);
                return;
              }
              if (check() && !Replies.flag(reply)) {
                miss("the server no longer has it", null);
              }
              report(call);
            });
    valueWrites.add(write[0]);
    write[0].patience = patience();
    write[0].until(now() + nanos(terms.timeout())).start();
  }

  private void leave(Pending<Void> call) {
    stop();
    var stay = session.loop.new Timer();
    stay.set(leavingTime(), () -> report(call));
    sendLast(
        this::leaving,
        (reply, failure) -> {
          stay.cancel();
          // After a lost reply, it may have been this very command that ended it.
          boolean gone =
              failure == null
                  ? !last.uncertain && Replies.number(reply) < (lingers ? 1 : 0)
                  : Failures.code(failure).equals("WRONGTYPE");
          if (gone && !terms.stay().rejoin()) {
            lose("the server no longer had it", failure);
          }
          if (failure == null || gone || loss != null || failure instanceof UnavailableException) {
            report(call);
          } else {
            call.fail(failure);
          }
        });
  }

  private Request leaving() {
    long kept = Math.max(nanos(terms.stay().linger()), loss == null ? takenUntil - now() : 0);
    lingers = kept > 0;
    return lingers ? terms.renewal(Duration.ofNanos(kept)) : terms.release();
  }

  private void sendLast(Supplier<Request> request, BiConsumer<Object, ExpsetException> outcome) {
    last = new Errand(session, terms.key(), request, outcome);
    last.patience = patience();
    last.until(now() + Math.max(nanos(terms.ttl()), nanos(terms.stay().atLeast()))).start();
  }

  private void stop() {
    left = true;
    session.holds.remove(this);
    stopRenewing();
    List.copyOf(valueWrites)
        .forEach(
            write ->
                write.finish(
                    null, new ExpsetException("the hold on " + terms + " is closed", null)));
  }

  private void stopRenewing() {
    session.renewer.remove(this);
    if (renewing != null) {
      renewing.stop();
      renewing = null;
    }
  }

  private void report(Pending<Void> call) {
    if (loss == null) {
      call.succeed(null);
    } else {
      // A new one each time, since try-with-resources cannot suppress an exception under itself.
      call.fail(new HoldLostException(loss.getMessage(), loss.getCause()));
    }
  }
}
