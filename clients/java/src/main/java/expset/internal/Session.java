package expset.internal;

import static expset.internal.Moment.SECOND;
import static expset.internal.Moment.nanos;
import static expset.internal.Moment.now;

import expset.Budget;
import expset.Event;
import expset.UnavailableException;
import expset.WatchListener;
import expset.WhenDown;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Function;

/** All that one {@code Expset} shares. Public methods enter the loop. */
public final class Session {
  final Loop loop = new Loop();
  final Library library;
  final Router router;
  final Renewer renewer = new Renewer(loop);
  final Executor listeners =
      new ThreadPoolExecutor(
          0, 1, 1, TimeUnit.MINUTES, new LinkedBlockingQueue<>(), Loop.daemons("expset-listeners"));

  /** The calls that have no answer yet, and the open watches. */
  final Set<Pending<?>> calls = new HashSet<>();

  final Set<Holding> holds = new HashSet<>();
  final Set<CompletableFuture<?>> errands = new HashSet<>();

  /** The nodes on which a reservation has timed out. Null stands for one that is not known. */
  final Map<Router.Node, UnavailableException> outages = new HashMap<>();

  /** Nothing is sent any more. */
  boolean closed;

  private final Consumer<? super Event> observer;
  private volatile boolean closing;

  public Session(Library library, Consumer<? super Event> observer) {
    this.library = library;
    this.observer = observer;
    router = new Router(this);
  }

  /** Runs a plain command through the library. */
  public Object call(Request request) {
    checkOpen();
    return library.call(request);
  }

  /** For each primary, a way to run a command there. */
  public List<Function<Request, Object>> primaries(Duration timeout) {
    if (library.topology != Library.Topology.CLUSTER) {
      return List.of(this::call);
    }
    var found = new Pending<List<Router.Node>>(this);
    loop.run(
        () -> {
          checkOpen();
          router.refresh(failure -> found.complete(router.primaries(), failure));
        });
    return found.join().stream()
        .<Function<Request, Object>>map(node -> request -> callAt(node, request, timeout))
        .toList();
  }

  public Pending<Holding> enter(Terms terms) {
    return start(new Entering(this, terms));
  }

  public Charge reserve(List<Budget> budgets, Duration wait, Duration timeout, WhenDown whenDown) {
    return start(new Charge(this, budgets, wait, timeout, whenDown));
  }

  public Watching watch(String key, WatchListener listener, Duration timeout) {
    return start(new Watching(this, key, Objects.requireNonNull(listener, "listener"), timeout));
  }

  /** A plain {@code ACQUIRE} that waits. */
  public Pending<Object> acquire(
      String key,
      String member,
      Duration ttl,
      String holder,
      List<Object> options,
      Duration wait,
      Duration timeout) {
    Function<List<Object>, Request> request =
        waiting -> Request.of("ACQUIRE", key, member, ttl, holder, options, waiting);
    List<Request> undo = List.of(Request.of("RELEASE", key, member, holder));
    return start(new Waiting(this, List.of(key, member, holder), request, wait, timeout, undo));
  }

  /** A plain {@code MALLOW} that waits. If the ID is null, it makes one up. */
  public Pending<Object> mallow(
      List<Budget> budgets, String givenId, List<Object> options, Duration wait, Duration timeout) {
    if (budgets.isEmpty()) {
      throw new IllegalArgumentException("a call needs a budget");
    }
    String id = Objects.requireNonNullElseGet(givenId, () -> Terms.randomHex(16));
    Function<List<Object>, Request> request =
        waiting ->
            Request.mallow(
                budgets, options, givenId == null ? List.of("ID", id) : List.of(), waiting);
    List<Request> undo =
        budgets.stream().map(each -> Request.of("SETTLE", each.key(), id, 0)).toList();
    return start(
        new Waiting(this, List.of(budgets.get(0).key(), id), request, wait, timeout, undo));
  }

  public void close() {
    CompletableFuture<?> released = loop.get(this::releaseAll);
    if (released != null) {
      released.join();
      loop.run(
          () -> {
            closed = true;
            router.close();
          });
      library.close();
    }
  }

  void tell(Event event) {
    if (observer != null) {
      loop.afterwards(() -> observer.accept(event));
    }
  }

  private <T extends Pending<?>> T start(T call) {
    loop.run(
        () -> {
          checkOpen();
          calls.add(call);
          call.start();
        });
    return call;
  }

  private Object callAt(Router.Node primary, Request request, Duration timeout) {
    var call = new Pending<Object>(this);
    var retry =
        new Retry(this, primary.address(), () -> request, call::complete) {
          @Override
          Router.Node route() {
            return primary;
          }
        };
    loop.run(() -> retry.until(now() + nanos(timeout)).start());
    return call.join();
  }

  private CompletableFuture<?> releaseAll() {
    if (closing) {
      return null;
    }
    closing = true;
    long stay = holds.stream().mapToLong(Holding::leavingTime).max().orElse(SECOND);
    // The waits first, or the releases would grant them.
    List.copyOf(calls).forEach(Pending::close);
    List.copyOf(holds).forEach(Holding::revoke);
    return CompletableFuture.allOf(errands.toArray(CompletableFuture[]::new))
        .completeOnTimeout(null, stay, TimeUnit.NANOSECONDS);
  }

  private void checkOpen() {
    if (closing) {
      throw Failures.closed();
    }
  }
}
