package expset;

import static expset.Background.now;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.stream.Collectors;

/**
 * Charges budgets under one ID. Those in different slots are charged in turn, and refunded if a
 * later one fails.
 */
final class Charge {
  final String id = UUID.randomUUID().toString();
  private final Session session;
  private final List<Budget> budgets;
  private final Map<String, Call> chargedBy = new HashMap<>();
  private final Map<String, Long> settled = new ConcurrentHashMap<>();
  private final Map<String, List<Usage>> usages = new HashMap<>();
  private final Set<String> granted = new HashSet<>();

  Charge(Session session, List<Budget> budgets) {
    this.session = session;
    this.budgets = List.copyOf(budgets);
    if (budgets.isEmpty()) {
      throw new IllegalArgumentException("a reservation needs a budget");
    }
  }

  Reservation reserve(Duration wait) throws InterruptedException {
    session.checkOpen();
    long waitUntil = now() + Background.nanos(wait);
    Collection<List<Budget>> groups =
        budgets.stream()
            .collect(
                Collectors.groupingBy(
                    budget -> session.topology.slot(budget.key()),
                    LinkedHashMap::new,
                    Collectors.toList()))
            .values();
    List<Budget> refusing = null;
    Duration retry = Duration.ZERO;
    try {
      for (List<Budget> group : groups) {
        MultiVerdict verdict = charge(group, waitUntil);
        if (!verdict.allowed()) {
          refusing = group;
          retry = verdict.retryAfter();
          break;
        }
      }
    } catch (InterruptedException | RuntimeException failure) {
      refund(failure instanceof InterruptedException);
      throw failure;
    }
    if (refusing != null) {
      refund(false);
      for (List<Budget> group : groups) {
        if (group != refusing) {
          Call peek = call(MultiVerdict.command(group, new AllowOptions().peek(), null));
          retry = Collections.max(List.of(retry, note(group, peek.await()).retryAfter()));
        }
      }
    }
    List<Usage> limits =
        budgets.stream().flatMap(budget -> usages.get(budget.key()).stream()).toList();
    return new Reservation(this, new MultiVerdict(refusing == null, retry, limits));
  }

  void settle(String key, long amount) throws InterruptedException {
    Call charge = chargedBy.get(key);
    if (charge == null || amount < 0) {
      throw new IllegalArgumentException(
          charge == null ? "'" + key + "' is not in this reservation" : "the amount is negative");
    }
    settled.put(key, amount);
    Call settle = settlement(key);
    try {
      settle.await();
    } finally {
      // An attempt that arrives late would undo the newest settlement.
      charge.afterStragglers(() -> settlement(key).start());
      settle.afterStragglers(() -> settlement(key).start());
    }
  }

  private MultiVerdict charge(List<Budget> group, long waitUntil) throws InterruptedException {
    Function<Duration, Command> command =
        wait -> MultiVerdict.command(group, new AllowOptions().id(id), wait);
    Call call =
        call(command.apply(null))
            .waitingUntil(
                waitUntil,
                command,
                reply -> {
                  MultiVerdict verdict = MultiVerdict.read(reply, group);
                  return !verdict.allowed() && !verdict.retryAfter().equals(Expset.FOREVER);
                });
    group.forEach(budget -> chargedBy.put(budget.key(), call));
    MultiVerdict verdict = note(group, call.await());
    if (verdict.allowed()) {
      group.forEach(budget -> granted.add(budget.key()));
    }
    return verdict;
  }

  private MultiVerdict note(List<Budget> group, Call.Answer answer) {
    MultiVerdict verdict = MultiVerdict.read(answer.reply(), group);
    int start = 0;
    for (Budget budget : group) {
      usages.put(budget.key(), verdict.limits().subList(start, start + budget.limits().size()));
      start += budget.limits().size();
    }
    return verdict;
  }

  private void refund(boolean interrupted) {
    List<CompletableFuture<?>> refunds = new ArrayList<>();
    chargedBy.forEach(
        (key, charge) -> {
          if (interrupted || granted.contains(key) || charge.isUncertain()) {
            settled.put(key, 0L);
            charge.afterStragglers(() -> settlement(key).start());
            refunds.add(settlement(key).start().answer);
          }
        });
    Background.awaitAtMost(
        CompletableFuture.allOf(refunds.toArray(CompletableFuture<?>[]::new)), Call.GIVE_UP / 2);
  }

  private Call settlement(String key) {
    return call(Command.of("SETTLE", key, id, settled.get(key)));
  }

  private Call call(Command command) {
    return new Call(session, session.budgets, Call.PATIENCE, command);
  }
}
