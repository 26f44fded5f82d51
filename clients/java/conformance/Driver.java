import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonParser;
import expset.Expset;
import expset.HoldLostException;
import expset.HoldRefusedException;
import expset.ModuleNotLoadedException;
import expset.NotReplicatedException;
import expset.Reservation;
import expset.ReserveOptions;
import expset.UnavailableException;
import expset.WhenDown;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Answers the conformance runner. The protocol is in clients/conformance/README.md. */
public final class Driver {
  private static final Gson JSON = new GsonBuilder().serializeNulls().create();
  private static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);
  private static final Set<String> BLOCKS = Set.of("hold", "lock", "semaphore");

  private final String flavour;
  private final Map<Long, Object> things = new ConcurrentHashMap<>();
  private final Map<Long, Thread> running = new ConcurrentHashMap<>();

  private record Ok(long id, Object ok) {}

  private Driver(String flavour) {
    this.flavour = flavour;
  }

  /** Takes the flavour. */
  public static void main(String[] arguments) {
    var driver = new Driver(arguments[0]);
    new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
        .lines()
        .forEach(driver::start);
    Runtime.getRuntime().halt(0);
  }

  static String message(Throwable failure) {
    return Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
        .map(Throwable::toString)
        .collect(Collectors.joining(": "));
  }

  private void start(String line) {
    var request = new Request(JsonParser.parseString(line).getAsJsonObject());
    var thread = new Thread(() -> answer(request));
    running.put(request.number("id"), thread);
    thread.start();
  }

  private void answer(Request request) {
    long id = request.number("id");
    Consumer<Object> reply = result -> OUT.println(JSON.toJson(new Ok(id, result)));
    try {
      Object of = request.has("of") ? things.get(request.number("of")) : null;
      if (BLOCKS.contains(request.text("op"))) {
        var block = new Block();
        things.put(id, block);
        block.run(sets(of), request, reply);
      } else {
        reply.accept(perform(request, id, of));
      }
    } catch (Exception thrown) {
      Throwable failure = thrown instanceof ExecutionException ? thrown.getCause() : thrown;
      OUT.println(
          JSON.toJson(Map.of("id", id, "error", kind(failure), "message", message(failure))));
    } finally {
      running.remove(id);
    }
  }

  private Object perform(Request request, long id, Object of) throws Exception {
    switch (request.text("op")) {
      case "connect" -> things.put(id, new Client(flavour, request));
      case "watch" -> things.put(id, new View(sets(of), request));
      case "holds" -> things.put(id, Bulk.holds(sets(of), request));
      case "watches" -> things.put(id, new Bulk.Watches(sets(of), request));
      case "waiters" -> things.put(id, Bulk.waiters(sets(of), request));
      case "close" -> ((AutoCloseable) of).close();
      case "lost" -> ((Block) of).lost.get();
      case "set" -> ((Block) of).hold.setValue(request.text("value"));
      case "leave" -> ((Block) of).leave(request.has("fail"));

      case "cancel" -> cancel(running.get(request.number("of")));
      default -> {
        return query(request, id, of);
      }
    }
    return null;
  }

  private Object query(Request request, long id, Object of) throws InterruptedException {
    return switch (request.text("op")) {
      case "command" -> Commands.run(sets(of), request);
      case "held" -> ((Block) of).hold.isHeld();
      case "spin" -> ((Block) of).spin(request.duration("for"));
      case "reserve" -> reserve(sets(of), request, id);
      case "view" -> ((View) of).describe();
      case "tally" -> ((Supplier<?>) of).get();
      case "observed" -> List.copyOf(((Client) of).observed());
      case "delays" -> ((Bulk.Watches) of).delays();
      case "settle" ->
          request.has("amounts")
              ? ((Reservation) of).settle(request.map("amounts", Request::number))
              : ((Reservation) of).settle(request.text("key"), request.number("amount"));
      case "renew" -> Bulk.renew((Client) of, request);
      default -> throw new IllegalArgumentException("unknown op " + request.text("op"));
    };
  }

  private Object reserve(Expset sets, Request request, long id) throws InterruptedException {
    var options = new ReserveOptions();
    request.ifGiven("wait", () -> options.waitUpTo(request.duration("wait")));
    request.ifGiven("timeout", () -> options.timeout(request.duration("timeout")));
    request.ifGiven(
        "when_down",
        () ->
            options.whenDown(WhenDown.valueOf(request.text("when_down").toUpperCase(Locale.ROOT))));
    Reservation reservation = sets.reserve(request.budgets(), options);
    things.put(id, reservation);
    var limits =
        reservation.limits().stream()
            .map(
                usage ->
                    Map.of(
                        "remaining",
                        usage.remaining(),
                        "reset",
                        Request.millis(usage.resetAfter())))
            .toList();
    return Map.of(
        "allowed",
        reservation.allowed(),
        "checked",
        reservation.checked(),
        "retry",
        Request.millis(reservation.retryAfter()),
        "limits",
        limits,
        "headers",
        reservation.headers());
  }

  private static void cancel(Thread thread) throws InterruptedException {
    if (thread != null) {
      thread.interrupt();
      thread.join();
    }
  }

  private static Expset sets(Object client) {
    return ((Client) client).sets();
  }

  private static String kind(Throwable failure) {
    return Map.<Class<?>, String>of(
            HoldRefusedException.class,
            "refused",
            HoldLostException.class,
            "lost",
            InterruptedException.class,
            "cancelled",
            UnavailableException.class,
            "unavailable",
            NotReplicatedException.class,
            "replicas",
            ModuleNotLoadedException.class,
            "no-module")
        .getOrDefault(failure.getClass(), "other");
  }
}
