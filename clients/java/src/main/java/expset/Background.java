package expset;

import java.lang.System.Logger;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The daemon threads that all instances share. Each ends when it has been idle for a while. */
final class Background {
  static final Logger LOG = System.getLogger("expset");
  static final long MILLISECOND = 1_000_000;
  static final long SECOND = 1_000 * MILLISECOND;

  /** Stands for "for ever", and leaves room for sums. */
  private static final Duration CENTURY = Duration.ofDays(36_500);

  private static final long ORIGIN = System.nanoTime();
  private static final ExecutorService WORKERS = Executors.newCachedThreadPool(named("expset-io"));
  private static final ScheduledThreadPoolExecutor TIMER =
      new ScheduledThreadPoolExecutor(1, named("expset-timer"));

  static {
    TIMER.setRemoveOnCancelPolicy(true);
    TIMER.setKeepAliveTime(1, TimeUnit.MINUTES);
    TIMER.allowCoreThreadTimeOut(true);
  }

  private Background() {}

  /** Monotonic nanoseconds, which start at 0 and so can be compared. */
  static long now() {
    return System.nanoTime() - ORIGIN;
  }

  static long nanos(Duration time) {
    return (time.compareTo(CENTURY) > 0 ? CENTURY : time).toNanos();
  }

  static void run(Runnable task) {
    WORKERS.execute(task);
  }

  /** The task must not block. */
  static Future<?> after(long nanos, Runnable task) {
    return TIMER.schedule(task, nanos, TimeUnit.NANOSECONDS);
  }

  static Executor inOrder(String name) {
    return new ThreadPoolExecutor(
        0, 1, 1, TimeUnit.MINUTES, new LinkedBlockingQueue<>(), named(name));
  }

  /** Waits even in an interrupted thread, since cleaning up is what such a thread does next. */
  static void awaitAtMost(CompletableFuture<?> work, long nanos) {
    work.handle((result, failure) -> null)
        .completeOnTimeout(null, nanos, TimeUnit.NANOSECONDS)
        .join();
  }

  static <T> T await(CompletableFuture<T> work) throws InterruptedException {
    try {
      return work.get();
    } catch (ExecutionException failed) {
      throw failed.getCause() instanceof RuntimeException cause
          ? cause
          : new ExpsetException(failed.getMessage(), failed.getCause());
    }
  }

  private static ThreadFactory named(String name) {
    return task -> {
      var thread = new Thread(task, name);
      thread.setDaemon(true);
      return thread;
    };
  }
}
