package expset.internal;

import static expset.internal.Moment.SECOND;
import static expset.internal.Moment.nanos;
import static expset.internal.Moment.now;

import expset.Budget;
import expset.Event;
import expset.ExpsetException;
import expset.MultiVerdict;
import expset.UnavailableException;
import expset.Usage;
import expset.WhenDown;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;

/**
 * Charges budgets under one ID. Those in different slots are charged in turn, and refunded if a
 * later one fails. A verdict with no limits was not checked.
 */
public final class Charge extends Pending<MultiVerdict> {
  static final long SETTLING_TIME = 60 * SECOND;

  public final String id = Terms.randomHex(16);
  public final List<Budget> budgets;
  private final List<List<Budget>> groups;
  private final long startedAt = now();
  private final long waitUntil;
  private final long timeout;
  private final WhenDown whenDown;
  private final Map<String, List<Usage>> usages = new HashMap<>();
  private final Map<String, Errand> settlements = new HashMap<>();

  /** The budgets that may have been charged, until they are refunded. */
  private final List<Budget> charged = new ArrayList<>();

  private int turn;
  private Wait ask;
  private Duration retryAfter = Duration.ZERO;

  Charge(
      Session session, List<Budget> budgets, Duration wait, Duration timeout, WhenDown whenDown) {
    super(session);
    this.budgets = List.copyOf(budgets);
    this.timeout = nanos(timeout);
    this.whenDown = whenDown;
    waitUntil = startedAt + nanos(wait);
    if (budgets.isEmpty()) {
      throw new IllegalArgumentException("a reservation needs a budget");
    }
    Request.mallow(budgets); // Refuses a bad argument on the caller's thread.
    Map<Integer, List<Budget>> bySlot = new LinkedHashMap<>();
    for (Budget each : budgets) {
      bySlot.computeIfAbsent(session.router.slot(each.key()), first -> new ArrayList<>()).add(each);
    }
    groups = List.copyOf(bySlot.values());
  }

  /** Starts all the settlements at once, and nothing stops them. It enters the loop. */
  public Pending<Boolean> settle(Map<String, Long> amounts) {
    amounts.forEach(
        (key, amount) -> {
          if (amount < 0 || budgets.stream().noneMatch(budget -> budget.key().equals(key))) {
            throw new IllegalArgumentException(
                amount < 0 ? "the amount is negative" : "'" + key + "' is not in this reservation");
          }
        });
    return session.loop.get(() -> new Settling(amounts));
  }

  @Override
  void start() {
    List<Budget> group = groups.get(turn);
    UnavailableException outage = session.outages.get(session.router.node(group.get(0).key()));
    if (outage != null) {
      end(new UnavailableException(group.get(0).key(), outage.getCause()));
      return;
    }
    long deadline = ask == null ? startedAt + timeout : ask.lastDeadline();
    ask =
        new Wait(
            session,
            List.of(group.get(0).key(), id),
            waiting -> Request.mallow(group, "ID", id, waiting),
            waitUntil,
            timeout,
            this::answered);
    ask.until(deadline).start();
  }

  @Override
  CompletableFuture<?> cancel() {
    session.calls.remove(this);
    if (ask != null && turn < groups.size()) {
      ask.stop();
      charged.addAll(ask.wasWritten() ? groups.get(turn) : List.of());
    }
    turn = groups.size();
    return refund();
  }

  private void answered(Object reply, ExpsetException failure) {
    List<Budget> group = groups.get(turn);
    boolean allowed = failure == null && note(group, reply);
    if (allowed || ask.mayHaveRun(failure)) {
      charged.addAll(group);
    }
    if (failure instanceof UnavailableException outage) {
      noteOutage(group, outage);
    }
    if (failure != null) {
      end(failure);
    } else if (!allowed) {
      refuse(group);
    } else if (++turn < groups.size()) {
      start();
    } else {
      decide(true);
    }
  }

  /**
   * Refunds the other slots, and then asks them for their room. The refusal stands if that fails.
   */
  private void refuse(List<Budget> refusing) {
    turn = groups.size();
    CompletableFuture<?> refunded = refund();
    if (groups.size() == 1) {
      decide(false);
      return;
    }
    Set<List<Budget>> unseen = new HashSet<>(groups);
    unseen.remove(refusing);
    long deadline = now() + timeout;
    for (List<Budget> group : List.copyOf(unseen)) {
      Retry peek =
          peek(
              group,
              (reply, failure) -> {
                if (failure == null) {
                  note(group, reply);
                }
                if (unseen.remove(group) && unseen.isEmpty()) {
                  decide(false);
                }
              });
      refunded
          .copy()
          .completeOnTimeout(null, timeout, TimeUnit.NANOSECONDS)
          .thenRun(() -> session.loop.run(() -> peek.until(deadline).start()));
    }
  }

  private Retry peek(List<Budget> group, BiConsumer<Object, ExpsetException> outcome) {
    return new Retry(session, group.get(0).key(), () -> Request.mallow(group, "PEEK"), outcome);
  }

  /** Until the node answers again, other reservations there end at once. */
  private void noteOutage(List<Budget> group, UnavailableException outage) {
    Router.Node node = session.router.node(group.get(0).key());
    if (session.outages.putIfAbsent(node, outage) == null) {
      peek(group, (reply, failure) -> session.outages.remove(node))
          .until(now() + SETTLING_TIME)
          .start();
    }
  }

  private boolean note(List<Budget> group, Object reply) {
    MultiVerdict verdict = Replies.verdict(reply, group);
    int start = 0;
    for (Budget budget : group) {
      usages.put(budget.key(), verdict.limits().subList(start, start + budget.limits().size()));
      start += budget.limits().size();
    }
    retryAfter = Collections.max(List.of(retryAfter, verdict.retryAfter()));
    return verdict.allowed();
  }

  private void decide(boolean allowed) {
    List<Usage> limits = new ArrayList<>();
    for (Budget budget : budgets) {
      limits.addAll(usages.containsKey(budget.key()) ? usages.get(budget.key()) : unseen(budget));
    }
    tell(allowed ? Event.Kind.GRANTED : Event.Kind.REFUSED, null);
    succeed(new MultiVerdict(allowed, retryAfter, List.copyOf(limits)));
  }

  private static List<Usage> unseen(Budget budget) {
    Duration none = Duration.ZERO;
    return budget.limits().stream().map(limit -> new Usage(limit, 0, none, none, none)).toList();
  }

  private void end(ExpsetException failure) {
    turn = groups.size();
    refund();
    if (failure instanceof UnavailableException) {
      tell(Event.Kind.UNAVAILABLE, failure);
    }
    if (!forgives(failure)) {
      fail(failure);
    } else if (whenDown == WhenDown.ALLOW) {
      succeed(new MultiVerdict(true, Duration.ZERO, List.of()));
    } else {
      succeed(new MultiVerdict(false, Duration.ofSeconds(1), List.of()));
    }
  }

  private boolean forgives(ExpsetException failure) {
    return failure instanceof UnavailableException && whenDown != WhenDown.RAISE;
  }

  private CompletableFuture<?> refund() {
    var refunds =
        charged.stream()
            .map(budget -> send(budget.key(), 0, (reply, failure) -> {}).done)
            .toArray(CompletableFuture[]::new);
    charged.clear();
    return CompletableFuture.allOf(refunds);
  }

  private Errand send(String key, long amount, BiConsumer<Object, ExpsetException> outcome) {
    var errand = new Errand(session, key, () -> Request.of("SETTLE", key, id, amount), outcome);
    if (settlements.containsKey(key)) {
      // Or a retry of the earlier one could undo this.
      settlements.get(key).finish(1L, null);
    }
    settlements.put(key, errand);
    errand.until(now() + SETTLING_TIME).start();
    return errand;
  }

  private void tell(Event.Kind kind, ExpsetException error) {
    session.tell(
        new Event(
            kind,
            "reserve",
            budgets.get(0).key(),
            null,
            Duration.ofNanos(now() - startedAt),
            null,
            error));
  }

  /** True if every budget still had the call. */
  private final class Settling extends Pending<Boolean> {
    private final Set<String> unsettled;
    private final Loop.Timer stay = session.loop.new Timer();
    private boolean found = true;

    Settling(Map<String, Long> amounts) {
      super(Charge.this.session);
      unsettled = new HashSet<>(amounts.keySet());
      if (amounts.isEmpty()) {
        succeed(true);
        return;
      }
      stay.set(timeout, this::timedOut);
      amounts.forEach(
          (key, amount) ->
              send(key, amount, (reply, failure) -> settled(key, amount, reply, failure)));
    }

    private void settled(String key, long amount, Object reply, ExpsetException failure) {
      if (failure != null) {
        failed(failure);
        return;
      }
      // A refund forgets the ID, so the repeat of one finds nothing.
      found &= Replies.flag(reply) || amount == 0 && settlements.get(key).uncertain;
      if (unsettled.remove(key) && unsettled.isEmpty()) {
        stay.cancel();
        succeed(found);
      }
    }

    private void timedOut() {
      failed(settlements.get(unsettled.iterator().next()).unavailable());
    }

    private void failed(ExpsetException failure) {
      stay.cancel();
      if (forgives(failure)) {
        succeed(false);
      } else {
        fail(failure);
      }
    }
  }
}
