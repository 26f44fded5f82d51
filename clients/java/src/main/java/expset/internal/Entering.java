package expset.internal;

import static expset.internal.Moment.SECOND;
import static expset.internal.Moment.nanos;
import static expset.internal.Moment.now;

import expset.Event;
import expset.ExpsetException;
import expset.HoldLostException;
import expset.NotReplicatedException;
import expset.UnavailableException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Takes a hold or a lease. It gives one with most of its ttl ahead, or null for a refusal. */
final class Entering extends Pending<Holding> {
  private static final int ROUNDS = 3;

  private final Terms terms;
  private final long startedAt = now();
  private final Duration ttl;
  private final Wait ask;
  private Holding hold;
  private Retry step;
  private int rounds;

  /** Whether the server may have anything of it. */
  private boolean needsRelease;

  /** The replicas' connection is not ordered with the release, which so has to wait for this. */
  private Connection.Exchange replicating;

  Entering(Session session, Terms terms) {
    super(session);
    this.terms = terms;
    hold = new Holding(session, terms);
    ttl = hold.ttlToSend();
    long waitUntil = startedAt + nanos(terms.entrance().waitUpTo());
    ask =
        new Wait(
            session,
            List.of(terms.key(), terms.member(), terms.holder()),
            waiting -> request(ttl, waiting),
            waitUntil,
            nanos(terms.timeout()),
            this::answered);
    ask.patience = hold.patience();
    step = ask;
  }

  @Override
  void start() {
    ask.until(startedAt + nanos(terms.timeout())).start();
  }

  @Override
  CompletableFuture<?> cancel() {
    session.calls.remove(this);
    step.stop();
    needsRelease |= ask.wasWritten();
    return release();
  }

  private Request request(Duration time, List<Object> waiting) {
    Request request =
        terms.entrance().exclusive()
            ? Request.of("ACQUIRE", terms.key(), terms.member(), time, terms.holder())
            : terms.add(time);
    return request.option("MAXCARD", terms.maxCard()).option("VALUE", terms.value()).add(waiting);
  }

  private void answered(Object reply, ExpsetException failure) {
    boolean exclusive = terms.entrance().exclusive();
    // A plain ADD replies 0 when it renews, so only one with MAXCARD can refuse.
    boolean full = reply != null && !exclusive && terms.maxCard() != null && !Replies.flag(reply);
    if (reply == null || full) {
      needsRelease |= ask.mayHaveRun(failure);
      end(failure);
      return;
    }
    needsRelease = true;
    hold.granted(ask.grantedAt, exclusive ? Replies.number(reply) : 0);
    if (terms.entrance().replicas() > 0) {
      step = new Replication();
      step.until(now() + Math.min(hold.ttl / 2, 5 * SECOND)).start();
    } else {
      checkTimeLeft();
    }
  }

  private void checkTimeLeft() {
    if (hold.remaining() > hold.ttl / 3 * 2) {
      begin();
      return;
    }
    step = new Retry(session, terms.key(), hold::renewal, this::renewed);
    step.patience = ask.patience;
    step.until(ask.lastDeadline()).start();
  }

  private void renewed(Object reply, ExpsetException failure) {
    hold.confirm(step.sentAt, hold.token());
    if (failure != null) {
      end(failure);
    } else if (Replies.flag(reply) && hold.remaining() > 0) {
      begin();
    } else if (++rounds < ROUNDS) {
      hold = new Holding(session, terms);
      step = ask;
      ask.until(ask.lastDeadline()).start();
    } else {
      end(
          new HoldLostException(
              "the hold on " + terms + " was lost: the server answers too slowly for its ttl",
              null));
    }
  }

  private void begin() {
    hold.begin();
    tell(Event.Kind.GRANTED, null);
    succeed(hold);
  }

  /** With no failure, it was refused. */
  private void end(ExpsetException failure) {
    release();
    if (failure == null) {
      tell(Event.Kind.REFUSED, null);
      succeed(null);
      return;
    }
    if (failure instanceof UnavailableException) {
      tell(Event.Kind.UNAVAILABLE, failure);
    }
    fail(failure);
  }

  private CompletableFuture<?> release() {
    if (!needsRelease) {
      return CompletableFuture.completedFuture(null);
    }
    if (replicating == null || !replicating.isOnItsWay()) {
      return hold.abandon();
    }
    var released = new CompletableFuture<Void>();
    session.errands.add(released);
    replicating.outcome =
        (replies, failure) -> {
          session.errands.remove(released);
          hold.abandon().thenRun(() -> released.complete(null));
        };
    return released;
  }

  private void tell(Event.Kind kind, ExpsetException error) {
    session.tell(
        new Event(
            kind,
            terms.helper(),
            terms.key(),
            terms.member(),
            Duration.ofNanos(now() - startedAt),
            null,
            error));
  }

  /**
   * The server's WAIT covers only what its own connection wrote, so the grant is repeated there.
   */
  private final class Replication extends Retry {
    private final long wanted = terms.entrance().replicas();
    private final Request repeat = request(ttl, List.of());
    private long copies;

    Replication() {
      super(Entering.this.session, terms.key(), null, (reply, failure) -> end(failure));
      patience = ask.patience + SECOND / 10;
    }

    @Override
    void send(boolean asking) {
      replicating = exchange(node.replicas(), asking, repeat, new Request("WAIT", wanted, 100));
    }

    @Override
    void replied(List<Object> replies) {
      copies = Replies.number(replies.get(1));
      if (replies.get(0) == null) {
        finish(null, null);
      } else if (copies >= wanted) {
        stop();
        hold.confirm(sentAt, Replies.number(replies.get(0)));
        checkTimeLeft();
      } else {
        send(false);
      }
    }

    @Override
    void timedOut() {
      String message = terms + " reached " + copies + " of " + wanted + " replicas in time";
      finish(null, new NotReplicatedException(message, lastFailure));
    }
  }
}
