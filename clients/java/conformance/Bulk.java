import expset.Expset;
import expset.Hold;
import expset.Watch;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Many holds or watches at once. Each gives its tally. */
final class Bulk {
  private static final int AT_ONCE = 4;
  private static final int PIPELINE = 1_000;

  private interface Opener<T> {
    T open(int index) throws InterruptedException;
  }

  private Bulk() {}

  static Supplier<Object> holds(Expset sets, Request request)
      throws InterruptedException, ExecutionException {
    Duration ttl = request.duration("ttl");
    List<Hold> holds = open(request.number("count"), i -> sets.hold(key(request, i), "u" + i, ttl));
    return () -> Map.of("lost", holds.stream().filter(hold -> !hold.isHeld()).count());
  }

  static Supplier<Object> watches(Expset sets, Request request)
      throws InterruptedException, ExecutionException {
    var events = new AtomicLong();
    List<Watch> watches =
        open(
            request.number("rooms"),
            i -> sets.watch(key(request, i), change -> events.incrementAndGet()));
    return () ->
        Map.of(
            "events",
            events.get(),
            "members",
            watches.stream().mapToInt(watch -> watch.members().size()).sum(),
            "troubled",
            watches.stream().filter(watch -> watch.trouble().isPresent()).count());
  }

  static long renew(Client client, Request request) {
    String seconds = Double.toString(request.number("ttl") / 1000.0);
    String holder = request.text("holder");
    int count = (int) request.number("count");
    long renewed = 0;
    for (int start = 0; start < count; start += PIPELINE) {
      renewed +=
          client
              .pipeline()
              .apply(
                  IntStream.range(start, Math.min(count, start + PIPELINE))
                      .mapToObj(
                          i ->
                              new String[] {
                                key(request, i), "u" + i, seconds, "XX", "HOLDER", holder
                              })
                      .toList());
    }
    return renewed;
  }

  private static String key(Request request, int index) {
    return request.text("prefix") + index % request.number("rooms");
  }

  private static <T> List<T> open(long count, Opener<T> opener)
      throws InterruptedException, ExecutionException {
    ExecutorService threads = Executors.newFixedThreadPool(AT_ONCE);
    try {
      List<T> opened = new ArrayList<>();
      for (Future<T> one :
          threads.invokeAll(
              IntStream.range(0, (int) count)
                  .<Callable<T>>mapToObj(i -> () -> opener.open(i))
                  .toList())) {
        opened.add(one.get());
      }
      return opened;
    } finally {
      threads.shutdown();
    }
  }
}
