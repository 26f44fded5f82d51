package expset;

import static expset.Background.MILLISECOND;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/** What a hold is on, and the commands that keep and end it. */
record Claim(Session session, String key, String member, String holder, Duration ttl) {
  Claim {
    Objects.requireNonNull(key, "key");
    Objects.requireNonNull(member, "member");
    if (ttl.isNegative() || ttl.isZero() || ttl.equals(Expset.FOREVER)) {
      throw new IllegalArgumentException("a hold needs a ttl that is above zero and ends: " + ttl);
    }
  }

  long ttlNanos() {
    return Background.nanos(ttl);
  }

  /** How long to wait for a reply before trying another connection. */
  long patience() {
    return Math.max(50 * MILLISECOND, Math.min(ttlNanos() / 5, Call.PATIENCE));
  }

  /** How long leaving may keep the caller. The release is still tried after that. */
  long leavingTime() {
    return Math.min(ttlNanos() * 3 / 4, Call.GIVE_UP / 2);
  }

  Command add(Duration time) {
    return Command.of("ADD", key, member, time, "HOLDER", holder);
  }

  Command renewal() {
    return add(ttl).add("XX");
  }

  Call call(Command command) {
    return new Call(session, session.holds, patience(), command);
  }

  /**
   * Releases the member, or with a {@code linger} leaves it that long. Yields false if it was gone.
   */
  CompletableFuture<Boolean> leave(Duration linger) {
    Command command =
        linger == null ? Command.of("RELEASE", key, member, holder) : add(linger).add("XX");
    return call(command)
        .givingUpAfter(Math.max(Call.GIVE_UP, Math.min(ttlNanos(), 6 * Call.GIVE_UP)))
        .start()
        .answer
        .thenApply(
            answer ->
                answer.uncertain() || Replies.number(answer.reply()) >= (linger == null ? 0 : 1))
        .exceptionally(
            failure -> {
              Background.LOG.log(
                  Level.WARNING, "{0} stays until its ttl ends: {1}", this, failure.getMessage());
              return true;
            });
  }

  @Override
  public String toString() {
    return "'" + member + "' in '" + key + "'";
  }
}
