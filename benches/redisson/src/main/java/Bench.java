import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.ToDoubleFunction;

/** Compares the Java package's lock with Redisson's RLock, and prints a Markdown table. */
public final class Bench {
  private static final int[] THREADS = {1, 8, 32};
  private static final int ROUNDS = Integer.getInteger("rounds");
  private static final long ROUND_MILLIS = 1_000;
  private static final long WARM_UP_MILLIS = ROUNDS * 800L;
  private static final ExecutorService POOL = Executors.newCachedThreadPool();

  private record Round(double grantsPerSecond, double serverMicros) {}

  private Bench() {}

  /** Takes no arguments. */
  public static void main(String[] arguments) throws Exception {
    System.out.println(
        "| Threads | Link | Through | Grants a second | Over Redisson | Target | Server CPU a grant"
            + " | Over Redisson | Target |");
    System.out.println("|---|---|---|---|---|---|---|---|---|");
    try {
      for (boolean tls : List.of(false, true)) {
        try (var server = new Server(tls)) {
          compare(
              server,
              List.of(
                  Contender.redisson(server), Contender.lettuce(server), Contender.jedis(server)));
        }
      }
    } finally {
      POOL.shutdownNow();
    }
    System.out.printf(
        "%nEach figure is the median of %d rounds. One in bold misses its target.%n", ROUNDS);
  }

  /** The contenders take turns, so that a change in the machine's load falls on all of them. */
  private static void compare(Server server, List<Contender> contenders) throws Exception {
    try {
      for (Contender contender : contenders) {
        run(server, contender, 1, WARM_UP_MILLIS);
        run(server, contender, 8, WARM_UP_MILLIS);
      }
      for (int threads : THREADS) {
        List<List<Round>> rounds =
            contenders.stream().<List<Round>>map(each -> new ArrayList<>()).toList();
        for (int turn = 0; turn < ROUNDS * contenders.size(); turn++) {
          int who = turn % contenders.size();
          rounds.get(who).add(run(server, contenders.get(who), threads, ROUND_MILLIS));
        }
        for (int who = 0; who < contenders.size(); who++) {
          System.out.printf(
              "| %d | %s | %s ",
              threads, server.trust == null ? "plain" : "TLS", contenders.get(who).name());
          print(threads, rounds.get(who), rounds.get(0));
        }
      }
    } finally {
      contenders.forEach(contender -> contender.shutdown().run());
    }
  }

  private static Round run(Server server, Contender contender, int threads, long millis)
      throws Exception {
    var taken = new AtomicBoolean();
    Runnable block =
        () -> {
          if (!taken.compareAndSet(false, true) || !taken.compareAndSet(true, false)) {
            throw new IllegalStateException(contender.name() + " let two threads in");
          }
        };
    double cpuBefore = server.cpuSeconds();
    long start = System.nanoTime();
    Callable<Long> loop =
        () -> {
          long count = 0;
          for (; System.nanoTime() - start < millis * 1_000_000; count++) {
            contender.lock().around(block);
          }
          return count;
        };
    long grants = 0;
    for (Future<Long> thread : POOL.invokeAll(Collections.nCopies(threads, loop))) {
      grants += thread.get();
    }
    double seconds = (System.nanoTime() - start) / 1e9;
    return new Round(grants / seconds, (server.cpuSeconds() - cpuBefore) * 1e6 / grants);
  }

  private static void print(int threads, List<Round> ours, List<Round> redisson) {
    double rate = median(ours, Round::grantsPerSecond);
    double cpu = median(ours, Round::serverMicros);
    if (ours == redisson) {
      System.out.printf("| %,.0f | | | %.0f µs | | |%n", rate, cpu);
      return;
    }
    double faster = rate / median(redisson, Round::grantsPerSecond);
    double dearer = cpu / median(redisson, Round::serverMicros);
    boolean contended = threads > 1;
    System.out.printf(
        "| %,.0f | %s | %s | %.0f µs | %s | %s |%n",
        rate,
        ratio(faster, faster >= (contended ? 2 : 1.2)),
        contended ? "2x" : "1.2x",
        cpu,
        ratio(dearer, !contended || dearer <= 0.6),
        contended ? "0.6x" : "");
  }

  private static String ratio(double value, boolean meetsTarget) {
    return String.format(meetsTarget ? "%.2fx" : "**%.2fx**", value);
  }

  private static double median(List<Round> rounds, ToDoubleFunction<Round> figure) {
    return rounds.stream().mapToDouble(figure).sorted().toArray()[rounds.size() / 2];
  }
}
