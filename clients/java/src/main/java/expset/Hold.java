package expset;

import static expset.Background.SECOND;
import static expset.Background.now;

import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** Keeps a member alive until it is closed. Use it in try-with-resources. It is thread-safe. */
public sealed class Hold implements AutoCloseable permits Lease {
  private final Claim claim;
  private final List<Command> renewal;
  private final Duration linger;
  private final boolean rejoins;
  private final Long maxCard;
  private final long ttl;
  private final CompletableFuture<HoldLostException> lost = new CompletableFuture<>();
  private String value;

  /** When the last confirmed write was sent. The server's deadline is at least a ttl after it. */
  private long confirmedAt;

  private long sentAt;
  private long beatAt;
  private boolean awaitingReply;
  private boolean missing;
  private boolean valueInDoubt;
  private boolean closed;
  private boolean revoked;
  private ExpsetException lastFailure;
  private HoldLostException loss;

  Hold(Claim claim, HoldOptions options) {
    this.claim = claim;
    renewal = List.of(claim.renewal());
    linger = options.linger;
    rejoins = options.rejoin;
    maxCard = options.maxCard;
    value = options.value;
    ttl = claim.ttlNanos();
  }

  /** The member that is held. A semaphore makes up its own. */
  public String member() {
    return claim.member();
  }

  /** The holder's name, which is random unless one was given. */
  public String holder() {
    return claim.holder();
  }

  /** Whether it is certain to be held now. This reads the clock, and sends nothing. */
  public synchronized boolean isHeld() {
    boolean inTime = now() - confirmedAt < ttl;
    if (!inTime && !closed && !rejoins) {
      lose("no renewal was confirmed for a whole ttl");
    }
    return inTime && !missing && !closed && loss == null;
  }

  /** Calls the listener once, in the background, when the hold is lost or if it already is. */
  public void onLost(Consumer<? super HoldLostException> listener) {
    Objects.requireNonNull(listener, "listener");
    lost.thenAccept(cause -> Background.run(() -> listener.accept(cause)));
  }

  /**
   * Changes the member's value.
   *
   * @throws HoldLostException if the hold is lost
   */
  public void setValue(String newValue) throws InterruptedException {
    Call call = claim.call(claim.renewal().add("VALUE", newValue));
    String oldValue;
    synchronized (this) {
      if (closed) {
        throw new IllegalStateException("the hold on " + claim + " is closed");
      }
      throwIfLost();
      oldValue = value;
      value = newValue;
    }
    try {
      Call.Answer answer = call.await();
      renewed(answer.sentAt(), Replies.flag(answer.reply()));
    } catch (ExpsetException failure) {
      synchronized (this) {
        if (!Failures.isPassing(failure)) {
          value = oldValue;
        }
      }
      throw failure;
    } finally {
      call.afterStragglers(this::undoLateWrite);
    }
    throwIfLost();
  }

  /**
   * Releases the member, even in an interrupted thread. If the server cannot be reached, it returns
   * within the ttl.
   *
   * @throws HoldLostException if the hold was lost, unless it rejoins
   */
  @Override
  public void close() {
    CompletableFuture<Boolean> left;
    synchronized (this) {
      if (closed) {
        return;
      }
      isHeld();
      closed = true;
      left = revoked ? CompletableFuture.completedFuture(true) : leave();
    }
    Background.awaitAtMost(left, leavingTime());
    if (!rejoins && !left.getNow(true)) {
      lose("the server no longer had it");
    }
    throwIfLost();
  }

  long leavingTime() {
    return claim.leavingTime();
  }

  synchronized void begin(long writeSentAt) {
    confirmedAt = writeSentAt;
    claim.session().openHolds.add(this);
    beatAt(confirmedAt + ttl / 3);
  }

  /** Ends the hold from outside its block. */
  synchronized CompletableFuture<Boolean> revoke() {
    lose("its Expset was closed");
    revoked = true;
    return leave();
  }

  /** An attempt that was given up on may have run after newer commands. */
  synchronized void undoLateWrite() {
    if (closed || revoked) {
      claim.leave(linger);
    } else {
      valueInDoubt = value != null;
    }
  }

  synchronized void beat() {
    isHeld();
    if (closed || loss != null) {
      return;
    }
    long now = now();
    long due = confirmedAt + ttl / 3;
    if (!missing && now < due - slack()) {
      beatAt(due);
      return;
    }
    if (!awaitingReply || now - sentAt >= claim.patience()) {
      renew(now);
    }
    long again = now + Math.min(ttl / 10, SECOND);
    beatAt(rejoins ? again : Math.min(again, confirmedAt + ttl));
  }

  private void renew(long now) {
    List<Command> commands = renewal;
    if (missing) {
      commands = List.of(claim.add(claim.ttl()).option("MAXCARD", maxCard).option("VALUE", value));
    } else if (valueInDoubt) {
      commands = List.of(claim.renewal().option("VALUE", value));
    }
    boolean joins = missing;
    boolean carriesValue = commands != renewal;
    String sentValue = value;
    sentAt = now;
    awaitingReply = true;
    claim
        .session()
        .holds
        .send(
            commands,
            claim.patience() * 3 / 4,
            now + Math.min(ttl, Call.GIVE_UP),
            (replies, failure) -> {
              synchronized (this) {
                awaitingReply &= sentAt != now;
                lastFailure = failure;
                if (failure == null) {
                  valueInDoubt = carriesValue ? !Objects.equals(sentValue, value) : valueInDoubt;
                  renewed(now, Replies.flag(replies.get(0)) || (joins && maxCard == null));
                } else if (!joins && Failures.code(failure).equals("WRONGTYPE")) {
                  renewed(now, false);
                }
                if (joins && (closed || revoked)) {
                  undoLateWrite();
                }
              }
            });
  }

  private synchronized void renewed(long writeSentAt, boolean live) {
    // A reply that comes after the deadline does not undo the loss.
    isHeld();
    if (closed) {
      return;
    }
    if (live) {
      missing = false;
      confirmedAt = Math.max(confirmedAt, writeSentAt);
    } else if (!rejoins) {
      lose("the server no longer has it");
    } else if (!missing) {
      missing = true;
      beatAt(now());
    }
  }

  private synchronized void lose(String reason) {
    if (loss == null) {
      loss = new HoldLostException("the hold on " + claim + " was lost: " + reason, lastFailure);
      lost.complete(loss);
    }
  }

  private synchronized void throwIfLost() {
    isHeld();
    if (loss != null) {
      // A new one each time, since try-with-resources cannot suppress an exception under itself.
      throw new HoldLostException(loss.getMessage(), loss.getCause());
    }
  }

  private CompletableFuture<Boolean> leave() {
    claim.session().openHolds.remove(this);
    claim.session().heartbeat.remove(this, beatAt);
    return claim.leave(linger);
  }

  private void beatAt(long time) {
    claim.session().heartbeat.remove(this, beatAt);
    beatAt = claim.session().heartbeat.add(this, time, slack());
  }

  private long slack() {
    return Math.max(1, Math.min(ttl / 32, SECOND / 2));
  }
}
