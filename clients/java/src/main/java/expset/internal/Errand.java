package expset.internal;

import expset.ExpsetException;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.Supplier;

/** A release or a settlement. It goes on when its caller has left, and closing waits for it. */
final class Errand extends Retry {
  final CompletableFuture<Void> done = new CompletableFuture<>();

  Errand(
      Session session,
      String key,
      Supplier<Request> request,
      BiConsumer<Object, ExpsetException> outcome) {
    super(session, key, request, outcome);
    session.errands.add(done);
  }

  @Override
  void stop() {
    super.stop();
    session.errands.remove(done);
    session.loop.afterwards(() -> done.complete(null));
  }
}
