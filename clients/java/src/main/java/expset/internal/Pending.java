package expset.internal;

import expset.ExpsetException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;

/** A call in progress, as its caller sees it: to block on, or as a future. */
public class Pending<T> {
  final Session session;
  private final CompletableFuture<T> result = new CompletableFuture<>();

  Pending(Session session) {
    this.session = session;
  }

  /** Blocks. An interrupt cancels the call. */
  public final T await() throws InterruptedException {
    try {
      return result.get();
    } catch (InterruptedException interrupted) {
      // It stays a moment, so that a program that is ending still sends its release.
      session.loop.get(this::cancel).copy().completeOnTimeout(null, 1, TimeUnit.SECONDS).join();
      throw interrupted;
    } catch (ExecutionException failed) {
      throw fromHere(failed.getCause());
    }
  }

  /** Blocks even in an interrupted thread, since cleaning up is what such a thread does next. */
  public final T join() {
    try {
      return result.join();
    } catch (CompletionException failed) {
      throw fromHere(failed.getCause());
    }
  }

  /** Completes on a worker, so what follows may block. Ending the future first cancels the call. */
  public final <R> CompletableFuture<R> future(Function<T, R> convert) {
    var future = new CompletableFuture<R>();
    future.whenComplete(
        (value, failure) -> {
          if (!result.isDone()) {
            session.loop.run(this::cancel);
          }
        });
    result.whenCompleteAsync(
        (value, failure) -> {
          try {
            if (failure != null) {
              future.completeExceptionally(failure);
            } else if (!future.complete(convert.apply(value))) {
              session.loop.run(this::cancel);
            }
          } catch (RuntimeException thrown) {
            future.completeExceptionally(thrown);
          }
        },
        Loop.WORKERS);
    return future;
  }

  void start() {}

  /** Stops the call and undoes it, even if it has just succeeded. The future is the undoing. */
  CompletableFuture<?> cancel() {
    return result.handle((value, failure) -> null);
  }

  /** Its session is closing. */
  void close() {
    cancel();
    fail(Failures.closed());
  }

  final void complete(T value, ExpsetException failure) {
    if (failure == null) {
      succeed(value);
    } else {
      fail(failure);
    }
  }

  final void succeed(T value) {
    session.calls.remove(this);
    session.loop.afterwards(() -> result.complete(value));
  }

  final void fail(ExpsetException failure) {
    session.calls.remove(this);
    session.loop.afterwards(() -> result.completeExceptionally(failure));
  }

  private static RuntimeException fromHere(Throwable failure) {
    return (RuntimeException) failure.fillInStackTrace();
  }
}
