import expset.Change;
import expset.Expset;
import expset.Hold;
import expset.HoldOptions;
import expset.LeaseOptions;
import expset.Watch;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Many holds, waiters or watches at once, with no thread for any. Each gives its tally. */
final class Bulk {
  private static final int AT_ONCE = 32;
  private static final int PIPELINE = 1_000;

  /** Watches that count their changes, and time those that say when they were made. */
  static final class Watches implements Supplier<Object> {
    private final AtomicLong events = new AtomicLong();
    private final List<Long> delays = new ArrayList<>();
    private final List<Watch> all;

    Watches(Expset sets, Request request) throws InterruptedException, ExecutionException {
      all = open(request.number("rooms"), i -> sets.watchAsync(key(request, i), this::note));
    }

    @Override
    public Object get() {
      int members = all.stream().mapToInt(watch -> watch.members().size()).sum();
      long troubled = all.stream().filter(watch -> watch.trouble().isPresent()).count();
      return Map.of("events", events.get(), "members", members, "troubled", troubled);
    }

    synchronized List<Long> delays() {
      List<Long> noted = List.copyOf(delays);
      delays.clear();
      return noted;
    }

    private synchronized void note(Change change) {
      events.incrementAndGet();
      String value = change.value().orElse("");
      if (value.startsWith("@")) {
        delays.add(
            ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now())
                - Long.parseLong(value.substring(1)));
      }
    }
  }

  private Bulk() {}

  static Supplier<Object> holds(Expset sets, Request request)
      throws InterruptedException, ExecutionException {
    Duration ttl = request.duration("ttl");
    List<Hold> holds =
        open(
            request.number("count"),
            i -> sets.holdAsync(key(request, i), "u" + i, ttl, new HoldOptions()));
    return () -> Map.of("lost", holds.stream().filter(hold -> !hold.isHeld()).count());
  }

  static Supplier<Object> waiters(Expset sets, Request request) {
    var granted = new AtomicLong();
    var failed = new AtomicLong();
    var options = new LeaseOptions().waitUpTo(Expset.FOREVER);
    for (int i = 0; i < request.number("count"); i++) {
      sets.lockAsync(key(request, i), "job", request.duration("ttl"), options)
          .thenCompose(Hold::closeAsync)
          .whenComplete(
              (nothing, failure) -> (failure == null ? granted : failed).incrementAndGet());
    }
    return () -> Map.of("granted", granted.get(), "failed", failed.get());
  }

  static long renew(Client client, Request request) {
    String seconds = Double.toString(request.number("ttl") / 1000.0);
    String holder = request.text("holder");
    String prefix = request.text("prefix");
    long rooms = request.number("rooms");
    int count = (int) request.number("count");
    long renewed = 0;
    for (int start = 0; start < count; start += PIPELINE) {
      List<String[]> batch =
          IntStream.range(start, Math.min(count, start + PIPELINE))
              .mapToObj(
                  i -> new String[] {prefix + i % rooms, "u" + i, seconds, "XX", "HOLDER", holder})
              .toList();
      renewed += client.pipeline().apply(batch);
    }
    return renewed;
  }

  private static String key(Request request, int index) {
    return request.text("prefix") + index % request.number("rooms");
  }

  private static <T> List<T> open(long count, IntFunction<CompletableFuture<T>> opener)
      throws InterruptedException, ExecutionException {
    List<T> opened = new ArrayList<>();
    for (int start = 0; start < count; start += AT_ONCE) {
      for (var one :
          IntStream.range(start, (int) Math.min(count, start + AT_ONCE))
              .mapToObj(opener)
              .toList()) {
        opened.add(one.get());
      }
    }
    return opened;
  }
}
