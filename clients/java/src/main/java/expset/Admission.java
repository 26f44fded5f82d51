package expset;

import static expset.Background.MILLISECOND;
import static expset.Background.now;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;

/** Takes a hold or a lease. It ends with most of a ttl confirmed, or else leaves nothing behind. */
final class Admission {
  private final Claim claim;
  private final List<Call> calls = new ArrayList<>();
  private boolean granted;
  private long token;

  private interface Request {
    /** Returns when the write that was granted was sent. */
    long send() throws InterruptedException;
  }

  Admission(Claim claim) {
    this.claim = claim;
  }

  Hold hold(HoldOptions options) throws InterruptedException {
    if (options.nx && options.rejoin) {
      throw new IllegalArgumentException("a lease never rejoins: leave out nx or rejoin");
    }
    long sentAt = enter(() -> add(options));
    return begin(new Hold(claim, options), sentAt);
  }

  Lease lease(Long maxCard, LeaseOptions options) throws InterruptedException {
    long waitUntil = now() + Background.nanos(options.wait);
    long sentAt = enter(() -> acquire(maxCard, options, waitUntil));
    return begin(new Lease(claim, token), sentAt);
  }

  private <T extends Hold> T begin(T hold, long sentAt) {
    hold.begin(sentAt);
    calls.forEach(call -> call.afterStragglers(hold::undoLateWrite));
    return hold;
  }

  private long enter(Request request) throws InterruptedException {
    claim.session().checkOpen();
    if (Thread.interrupted()) {
      throw new InterruptedException();
    }
    try {
      for (int tries = 0; tries < 5; tries++) {
        long sentAt = request.send();
        if (now() - sentAt < claim.ttlNanos() / 3) {
          return sentAt;
        }
        Call.Answer renewed = await(claim.call(claim.renewal()));
        if (Replies.flag(renewed.reply()) && now() - renewed.sentAt() < claim.ttlNanos() * 2 / 3) {
          return renewed.sentAt();
        }
      }
      throw new ExpsetException("the server answers too slowly for a ttl of " + claim.ttl(), null);
    } catch (InterruptedException | RuntimeException failure) {
      if (granted
          || failure instanceof InterruptedException
          || calls.stream().anyMatch(Call::isUncertain)) {
        calls.forEach(call -> call.afterStragglers(() -> claim.leave(null)));
        Background.awaitAtMost(claim.leave(null), claim.leavingTime());
      }
      throw failure;
    }
  }

  private long add(HoldOptions options) throws InterruptedException {
    Call.Answer answer =
        await(
            claim.call(
                claim
                    .add(claim.ttl())
                    .flag("NX", options.nx)
                    .option("MAXCARD", options.maxCard)
                    .option("VALUE", options.value)));
    if (options.nx && !Replies.flag(answer.reply()) && (answer.uncertain() || granted)) {
      // It may have been refused because of its own earlier attempt.
      answer = await(claim.call(claim.renewal()));
    }
    if ((options.nx || options.maxCard != null) && !Replies.flag(answer.reply())) {
      throw new HoldRefusedException(claim + " is taken, or the set is full");
    }
    granted = true;
    return answer.sentAt();
  }

  private long acquire(Long maxCard, LeaseOptions options, long waitUntil)
      throws InterruptedException {
    Function<Duration, Command> acquire =
        ttl ->
            Command.of("ACQUIRE", claim.key(), claim.member(), ttl, claim.holder())
                .option("MAXCARD", maxCard)
                .option("VALUE", options.value);
    Call.Answer answer =
        await(
            claim
                .call(acquire.apply(claim.ttl()))
                .waitingUntil(
                    waitUntil,
                    wait -> acquire.apply(claim.ttl()).add("WAIT", wait),
                    Objects::isNull));
    accept(answer, maxCard);
    if (options.replicas > 0) {
      // The extra millisecond makes the repeat a write, which is what the server's WAIT counts
      // from.
      answer = replicate(acquire.apply(claim.ttl().plusMillis(1)), options.replicas);
      accept(answer, maxCard);
      long copies = Replies.number(answer.replies().get(1));
      if (copies < options.replicas) {
        throw new HoldRefusedException(
            claim + " reached " + copies + " of " + options.replicas + " replicas");
      }
    }
    return answer.sentAt();
  }

  private void accept(Call.Answer answer, Long maxCard) {
    if (answer.reply() == null) {
      throw new HoldRefusedException(
          maxCard == null ? claim + " is taken" : "all slots of '" + claim.key() + "' are taken");
    }
    granted = true;
    token = Replies.number(answer.reply());
  }

  private Call.Answer replicate(Command write, int replicas) throws InterruptedException {
    long limit = Math.min(claim.ttlNanos() / 2, Call.GIVE_UP / 2);
    Command wait = new Command("WAIT").add(replicas, Math.max(1, limit / MILLISECOND));
    Lane own = claim.session().borrowLane();
    try {
      return await(
          new Call(claim.session(), own, (limit + claim.patience()) * 4 / 3, write, wait)
              .givingUpAfter(2 * Call.GIVE_UP));
    } finally {
      claim.session().giveBack(own);
    }
  }

  private Call.Answer await(Call call) throws InterruptedException {
    calls.add(call);
    return call.await();
  }
}
