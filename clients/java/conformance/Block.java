import expset.Expset;
import expset.Hold;
import expset.HoldOptions;
import expset.Lease;
import expset.LeaseOptions;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;

/**
 * The code that runs under a hold, in try-with-resources, on the thread of the request that began
 * it.
 */
final class Block {
  final CompletableFuture<Void> lost = new CompletableFuture<>();
  volatile Hold hold;
  private final CompletableFuture<Boolean> fails = new CompletableFuture<>();
  private final CompletableFuture<Void> left = new CompletableFuture<>();

  private static final class Failure extends RuntimeException {
    private static final long serialVersionUID = 1;
  }

  void run(Expset sets, Request request, Consumer<Object> started) throws InterruptedException {
    try (Hold entered = enter(sets, request)) {
      if (entered == null) {
        started.accept(null);
        return;
      }
      boolean held = entered.isHeld();
      hold = entered;
      entered.onLost(cause -> lost.complete(null));
      started.accept(
          entered instanceof Lease lease
              ? Map.of("held", held, "token", lease.token())
              : Map.of("held", held));
      work();
    } catch (Failure expected) {
      left.complete(null);
    } catch (RuntimeException failure) {
      left.completeExceptionally(failure);
      if (hold == null) {
        throw failure;
      }
    } finally {
      left.complete(null);
    }
  }

  void leave(boolean fail) throws InterruptedException, ExecutionException {
    fails.complete(fail);
    left.get();
  }

  boolean spin(Duration time) throws InterruptedException {
    long start = System.nanoTime();
    while (hold.isHeld() && System.nanoTime() - start < time.toNanos()) {
      Thread.sleep(2);
    }
    return hold.isHeld();
  }

  private void work() {
    try {
      if (fails.get()) {
        throw new Failure();
      }
    } catch (InterruptedException | ExecutionException cancelled) {
      Thread.currentThread().interrupt();
    }
  }

  private static Hold enter(Expset sets, Request request) throws InterruptedException {
    String key = request.text("key");
    Duration ttl = request.duration("ttl");
    if (request.text("op").equals("hold")) {
      var options = new HoldOptions().value(request.text("value")).holder(request.text("holder"));
      request.ifGiven("nx", options::nx);
      request.ifGiven("rejoin", options::rejoin);
      request.ifGiven("maxcard", () -> options.maxCard(request.number("maxcard")));
      request.ifGiven("linger", () -> options.linger(request.duration("linger")));
      request.ifGiven("timeout", () -> options.timeout(request.duration("timeout")));
      return sets.hold(key, request.text("member"), ttl, options);
    }
    var options = new LeaseOptions().value(request.text("value"));
    request.ifGiven("wait", () -> options.waitUpTo(request.duration("wait")));
    request.ifGiven("replicas", () -> options.replicas((int) request.number("replicas")));
    request.ifGiven("at_least", () -> options.atLeast(request.duration("at_least")));
    request.ifGiven("at_most", () -> options.atMost(request.duration("at_most")));
    request.ifGiven("timeout", () -> options.timeout(request.duration("timeout")));
    boolean locks = request.text("op").equals("lock");
    if (request.has("try")) {
      return (locks
              ? sets.tryLock(key, request.text("member"), ttl, options)
              : sets.trySemaphore(key, request.number("slots"), ttl, options))
          .orElse(null);
    }
    return locks
        ? sets.lock(key, request.text("member"), ttl, options)
        : sets.semaphore(key, request.number("slots"), ttl, options);
  }
}
