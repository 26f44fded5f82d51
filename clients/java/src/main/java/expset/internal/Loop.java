package expset.internal;

import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;

/**
 * An event loop with no thread of its own. A session's state changes in steps, one at a time, each
 * on the thread that has the news. Writes to sockets and the application's code run afterwards.
 */
final class Loop {
  static final Logger LOG = System.getLogger("expset");

  /** For whatever may block. Its threads end when they are idle. */
  static final Executor WORKERS = Executors.newCachedThreadPool(daemons("expset"));

  private static final ScheduledThreadPoolExecutor TIMER =
      new ScheduledThreadPoolExecutor(1, daemons("expset-timer"));

  static {
    TIMER.setRemoveOnCancelPolicy(true);
    TIMER.setKeepAliveTime(1, TimeUnit.MINUTES);
    TIMER.allowCoreThreadTimeOut(true);
  }

  private final ReentrantLock lock = new ReentrantLock();
  private List<Runnable> afterwards = new ArrayList<>();

  /** Runs a step later. */
  final class Timer {
    private Future<?> pending;

    /** Replaces whatever was set before. */
    void set(long delay, Runnable step) {
      cancel();
      var own = new Future<?>[1];
      Runnable unlessCancelled =
          () -> {
            if (pending == own[0]) {
              pending = null;
              step.run();
            }
          };
      own[0] = TIMER.schedule(() -> guard(() -> run(unlessCancelled)), delay, TimeUnit.NANOSECONDS);
      pending = own[0];
    }

    boolean isSet() {
      return pending != null;
    }

    void cancel() {
      if (pending != null) {
        pending.cancel(false);
        pending = null;
      }
    }
  }

  /** Any thread may call this and {@link #run}. */
  <T> T get(Supplier<T> step) {
    lock.lock();
    try {
      return step.get();
    } finally {
      unlock();
    }
  }

  void run(Runnable step) {
    lock.lock();
    try {
      step.run();
    } finally {
      unlock();
    }
  }

  void afterwards(Runnable task) {
    afterwards.add(task);
  }

  static void guard(Runnable task) {
    try {
      task.run();
    } catch (RuntimeException | AssertionError failure) {
      LOG.log(Level.ERROR, "a callback failed", failure);
    }
  }

  static ThreadFactory daemons(String name) {
    return task -> {
      var thread = new Thread(task, name);
      thread.setDaemon(true);
      return thread;
    };
  }

  private void unlock() {
    List<Runnable> due = List.of();
    if (lock.getHoldCount() == 1 && !afterwards.isEmpty()) {
      due = afterwards;
      afterwards = new ArrayList<>();
    }
    lock.unlock();
    due.forEach(Loop::guard);
  }
}
