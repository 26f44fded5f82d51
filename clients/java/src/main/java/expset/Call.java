package expset;

import static expset.Background.MILLISECOND;
import static expset.Background.SECOND;
import static expset.Background.now;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.function.Function;
import java.util.function.Predicate;

/**
 * Commands that are safe to repeat, sent until one attempt is answered.
 *
 * <p>An attempt that gets no reply in time is not withdrawn: another joins it, and the first answer
 * wins. A call that may wait first asks without waiting, which usually saves a connection. It then
 * waits on a connection of its own, and now and then asks again without waiting, which finds a
 * grant whose reply was lost.
 */
final class Call {
  /** How long a call goes on without an answer, after any wait. */
  static final long GIVE_UP = 10 * SECOND;

  static final long PATIENCE = 2 * SECOND;

  /** {@code uncertain} says that another attempt may have run too. */
  record Answer(List<Object> replies, long sentAt, boolean uncertain) {
    Object reply() {
      return replies.get(0);
    }
  }

  final CompletableFuture<Answer> answer = new CompletableFuture<>();

  /** Completes after the answer, once no attempt is on its way any more. */
  private final CompletableFuture<Void> quiet = new CompletableFuture<>();

  private final Session session;
  private final Lane lane;
  private final List<Command> commands;
  private final long patience;
  private long giveUpAt;
  private long waitUntil;
  private Function<Duration, Command> waitingCommand;
  private Predicate<Object> worthWaiting = reply -> false;
  private Lane waitingLane;
  private boolean refused;
  private boolean waiting;
  private boolean over;
  private int inFlight;
  private int unanswered;
  private long pause = 10 * MILLISECOND;
  private ExpsetException lastFailure;
  private Future<?> timer;

  Call(Session session, Lane lane, long patience, Command... commands) {
    this.session = session;
    this.lane = lane;
    this.patience = patience;
    this.commands = List.of(commands);
    giveUpAt = now() + GIVE_UP;
  }

  Call givingUpAfter(long nanos) {
    giveUpAt = now() + nanos;
    return this;
  }

  Call waitingUntil(long time, Function<Duration, Command> command, Predicate<Object> refusal) {
    waitUntil = time;
    giveUpAt = Math.max(giveUpAt, time + GIVE_UP);
    waitingCommand = command;
    worthWaiting = refusal;
    return this;
  }

  Call start() {
    attempt();
    return this;
  }

  Answer await() throws InterruptedException {
    try {
      if (Thread.interrupted()) {
        throw new InterruptedException();
      }
      return Background.await(start().answer);
    } catch (InterruptedException interrupted) {
      end();
      throw interrupted;
    }
  }

  /** Whether an attempt may have run without its reply being the answer. */
  synchronized boolean isUncertain() {
    return unanswered > 0;
  }

  /** If attempts are still on their way, runs {@code action} once they have all ended. */
  synchronized void afterStragglers(Runnable action) {
    if (inFlight > 0) {
      quiet.thenRun(action);
    }
  }

  private void attempt() {
    synchronized (this) {
      if (over) {
        return;
      }
      if (now() < giveUpAt) {
        send();
        return;
      }
      end();
    }
    answer.completeExceptionally(lastFailure == null ? Failures.silence() : lastFailure);
  }

  private void send() {
    long sentAt = now();
    long left = waitUntil - sentAt;
    boolean waits = refused && !waiting && left >= MILLISECOND;
    Line.Outcome outcome = (replies, failure) -> received(replies, failure, sentAt, waits);
    inFlight++;
    unanswered++;
    if (waits) {
      waiting = true;
      if (waitingLane == null) {
        waitingLane = session.borrowLane();
      }
      Duration wait = Duration.ofNanos(left);
      waitingLane.send(
          List.of(waitingCommand.apply(wait.toDays() > 3_650 ? Expset.FOREVER : wait)),
          patience,
          giveUpAt,
          outcome);
    } else {
      // Just under the time between attempts, so that the next one does find the line silent.
      lane.send(
          commands,
          patience * 3 / 4,
          Math.min(giveUpAt, sentAt + Math.max(GIVE_UP, 2 * patience)),
          outcome);
    }
    attemptAfter(waiting ? Math.max(patience, SECOND) : patience);
  }

  private void received(
      List<Object> replies, ExpsetException failure, long sentAt, boolean waited) {
    boolean decides;
    boolean last;
    boolean uncertain;
    synchronized (this) {
      inFlight--;
      unanswered -= failure instanceof Failures.NoReply ? 0 : 1;
      waiting &= !waited;
      decides = !over && (failure == null ? isFinal(replies.get(0), waited) : isFinal(failure));
      if (decides) {
        end();
      }
      last = over && inFlight == 0;
      uncertain = isUncertain();
    }
    if (decides && failure == null) {
      answer.complete(new Answer(replies, sentAt, uncertain));
    } else if (decides) {
      answer.completeExceptionally(failure);
    }
    if (last) {
      quiet.complete(null);
    }
  }

  private boolean isFinal(Object reply, boolean waited) {
    session.sawModule = true;
    if (waitUntil - now() < MILLISECOND || !worthWaiting.test(reply)) {
      return true;
    }
    refused = true;
    if (!waiting) {
      // An operator can end waits early, as for an upgrade.
      attemptAfter(waited ? Math.min(SECOND / 4, waitUntil - now()) : 0);
    }
    return false;
  }

  private boolean isFinal(ExpsetException failure) {
    boolean reloading = failure instanceof ModuleNotLoadedException && session.sawModule;
    if (!reloading && !Failures.isPassing(failure)) {
      return true;
    }
    lastFailure = failure;
    pause = Math.min(2 * pause, Math.min(patience, SECOND / 4));
    attemptAfter(pause);
    return false;
  }

  private void attemptAfter(long nanos) {
    if (timer != null) {
      timer.cancel(false);
    }
    timer = Background.after(Math.min(nanos, giveUpAt - now()), this::attempt);
  }

  private synchronized void end() {
    over = true;
    if (timer != null) {
      timer.cancel(false);
    }
    if (waitingLane != null) {
      session.giveBack(waitingLane);
    }
  }
}
