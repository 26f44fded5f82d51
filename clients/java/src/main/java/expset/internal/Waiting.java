package expset.internal;

import static expset.internal.Moment.nanos;
import static expset.internal.Moment.now;

import expset.ExpsetException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** A plain {@code acquire} or {@code mallow} that waits its turn. It gives the command's reply. */
final class Waiting extends Pending<Object> {
  private final Wait ask;
  private final List<Request> undo;
  private final long deadline;

  Waiting(
      Session session,
      List<String> topic,
      Function<List<Object>, Request> request,
      Duration wait,
      Duration timeout,
      List<Request> undo) {
    super(session);
    request.apply(List.of()); // Refuses a bad argument on the caller's thread.
    this.undo = undo;
    deadline = now() + nanos(timeout);
    ask = new Wait(session, topic, request, now() + nanos(wait), nanos(timeout), this::answered);
  }

  @Override
  void start() {
    ask.until(deadline).start();
  }

  @Override
  CompletableFuture<?> cancel() {
    session.calls.remove(this);
    ask.stop();
    var sent = ask.wasWritten() ? undo : List.<Request>of();
    return CompletableFuture.allOf(sent.stream().map(this::send).toArray(CompletableFuture[]::new));
  }

  private void answered(Object reply, ExpsetException failure) {
    if (failure != null && ask.mayHaveRun(failure)) {
      cancel();
    }
    complete(reply, failure);
  }

  private CompletableFuture<?> send(Request request) {
    var errand = new Errand(session, request.key(), () -> request, (reply, failure) -> {});
    errand.until(now() + Charge.SETTLING_TIME).start();
    return errand.done;
  }
}
