package expset.internal;

import static expset.internal.Moment.MILLISECOND;
import static expset.internal.Moment.nanos;
import static expset.internal.Moment.now;

import expset.Expset;
import expset.ExpsetException;
import expset.UnavailableException;
import java.time.Duration;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Function;

/** An {@code ACQUIRE} or a {@code MALLOW} that may wait its turn, through the node's inbox. */
final class Wait extends Inbox.Reader {
  private static final long ENDLESS = nanos(Duration.ofDays(3_650));

  /** No later than the server made the grant. */
  Moment grantedAt;

  private final Function<List<Object>, Request> request;
  private final long waitUntil;
  private final long timeout;
  private Moment firstSentAt;
  private boolean wasInLine;
  private boolean redirected;

  /** The request is given the words that make it wait, which may be none. */
  Wait(
      Session session,
      List<String> topic,
      Function<List<Object>, Request> request,
      long waitUntil,
      long timeout,
      BiConsumer<Object, ExpsetException> outcome) {
    super(session, topic, outcome);
    this.request = request;
    this.waitUntil = waitUntil;
    this.timeout = timeout;
  }

  /** By when whatever follows the grant has to be done. */
  long lastDeadline() {
    return wasInLine ? Math.max(deadline, waitUntil + timeout) : deadline;
  }

  /** Whether it may have left a grant or a place in line, given how it ended. */
  boolean mayHaveRun(ExpsetException failure) {
    return failure instanceof UnavailableException ? wasWritten() : uncertain;
  }

  @Override
  void timedOut() {
    if (lastDeadline() > deadline) {
      until(lastDeadline());
    } else {
      super.timedOut();
    }
  }

  @Override
  void send(boolean asking) {
    redirected = asking;
    if (asking || waitUntil - now() < MILLISECOND) {
      exchange(node.commands(), asking, request.apply(List.of()));
    } else {
      join();
    }
  }

  @Override
  void opened(String name) {
    long left = Math.max(1, (waitUntil - now()) / MILLISECOND);
    Duration wait = left * MILLISECOND > ENDLESS ? Expset.FOREVER : Duration.ofMillis(left);
    exchange(node.commands(), false, request.apply(List.of("WAIT", wait, "INBOX", name)));
    if (!name.equals(inbox)) {
      inbox = name;
      firstSentAt = sentAt;
    }
  }

  @Override
  void replied(List<Object> replies) {
    Object reply = replies.get(0);
    if (reply instanceof byte[]) {
      wasInLine = true;
    } else if (redirected && waitUntil > now() && mayPassLater(reply)) {
      wasInLine = true;
      again();
    } else {
      grantedAt = sentAt;
      finish(reply, null);
    }
  }

  @Override
  void read(List<?> message) {
    Object reply = message.get(message.size() - 2);
    wasInLine = true;
    if (reply instanceof byte[] error) {
      failed(Failures.ofReply(Replies.text(error), null));
    } else {
      grantedAt = firstSentAt.plusMillis(Replies.number(message.get(message.size() - 1)));
      finish(reply, null);
    }
  }

  private static boolean mayPassLater(Object reply) {
    return reply == null
        || reply instanceof List<?> verdict
            && Replies.number(verdict.get(0)) == 0
            && Replies.number(verdict.get(1)) != -1;
  }
}
