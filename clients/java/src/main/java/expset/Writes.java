package expset;

import static expset.Background.now;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Function;
import java.util.function.Predicate;

/** The commands that write. Each is named after its {@code EXPSET.*} command. */
public abstract sealed class Writes extends Reads permits Expset {
  Writes(Session session) {
    super(session);
  }

  /** Adds a member or renews it. True if it was not live. */
  public boolean add(String key, String member, Duration ttl) {
    return add(key, member, ttl, new AddOptions());
  }

  /** With a condition, true means that the write was accepted. */
  public boolean add(String key, String member, Duration ttl, AddOptions options) {
    return Replies.flag(session.call(options.addTo(Command.of("ADD", key, member, ttl))));
  }

  /** {@code PADDAT}: adds a member until a deadline, which may be {@link Expset#NEVER}. */
  public boolean addAt(String key, String member, Instant deadline) {
    return addAt(key, member, deadline, new AddOptions());
  }

  /** The same, with options. */
  public boolean addAt(String key, String member, Instant deadline, AddOptions options) {
    return Replies.flag(session.call(options.addTo(until(key, member, deadline))));
  }

  /** Records that a member was seen, in a set that keeps the last {@code window}. */
  public boolean touch(String key, String member, Duration window) {
    return touch(key, member, window, new AddOptions());
  }

  /** The same, with options. */
  public boolean touch(String key, String member, Duration window, AddOptions options) {
    return Replies.flag(session.call(options.addTo(Command.of("TOUCH", key, member, window))));
  }

  /**
   * {@code ADD} with {@code TRIM GET}: the member that was displaced. The options need a {@code
   * maxCard}.
   */
  public Optional<String> addDisplacing(
      String key, String member, Duration ttl, AddOptions options) {
    return displace(Command.of("ADD", key, member, ttl), options);
  }

  /** The same for {@code PADDAT}. */
  public Optional<String> addAtDisplacing(
      String key, String member, Instant deadline, AddOptions options) {
    return displace(until(key, member, deadline), options);
  }

  /** The same for {@code TOUCH}. */
  public Optional<String> touchDisplacing(
      String key, String member, Duration window, AddOptions options) {
    return displace(Command.of("TOUCH", key, member, window), options);
  }

  /** Adds all the members or none, and returns how many became live. */
  public long madd(String key, Map<String, Duration> ttls) {
    Command command = Command.of("MADD", key);
    ttls.forEach((member, ttl) -> command.add(member, ttl));
    return Replies.number(session.call(command));
  }

  /** Changes a member's value. False if it is not live. */
  public boolean update(String key, String member, String value) {
    return Replies.flag(call("UPDATE", key, member, value));
  }

  /** Removes members, and returns how many were live. */
  public long rem(String key, String... members) {
    return Replies.number(call("REM", key, (Object[]) members));
  }

  /** Removes the member that is due soonest. */
  public Optional<String> pop(String key) {
    return Replies.optional(call("POP", key));
  }

  /** Removes the members that are due soonest. */
  public List<String> pop(String key, long count) {
    return Replies.texts(call("POP", key, count));
  }

  /** The same, with their values. */
  public List<Entry> popEntries(String key, long count) {
    return Replies.entries(call("POP", key, count, "WITHVALUES"));
  }

  /**
   * Takes a lease that nothing renews, and returns its token. It takes {@code maxCard} and {@code
   * value}.
   */
  public OptionalLong acquire(
      String key, String member, Duration ttl, String holder, AddOptions options) {
    return token(session.call(options.addTo(Command.of("ACQUIRE", key, member, ttl, holder))));
  }

  /** The same, but it waits its turn, on a connection of its own. */
  public OptionalLong acquire(
      String key, String member, Duration ttl, String holder, AddOptions options, Duration wait)
      throws InterruptedException {
    return token(
        waitFor(
            wait,
            left ->
                options.addTo(Command.of("ACQUIRE", key, member, ttl, holder)).option("WAIT", left),
            Objects::isNull));
  }

  /** Ends one hold, and returns how many holders remain, or -1 if that holder was not live. */
  public long release(String key, String member, String holder) {
    return Replies.number(call("RELEASE", key, member, holder));
  }

  /** Records one call if it passes all the limits. */
  public Verdict allow(String key, Limit... limits) {
    return allow(Budget.cost(key, 1, limits), new AllowOptions());
  }

  /** The same, with a cost or a weight, and options. */
  public Verdict allow(Budget budget, AllowOptions options) {
    List<?> reply =
        Replies.list(
            session.call(
                options.addTo(
                    budget.addAmount(budget.addLimits(Command.of("ALLOW", budget.key()))))));
    return new Verdict(
        Replies.flag(reply.get(0)),
        Replies.number(reply.get(1)),
        Replies.millis(reply.get(2)),
        Replies.millis(reply.get(3)));
  }

  /** Records a call in all the budgets or in none. In a cluster they must share a slot. */
  public MultiVerdict mallow(List<Budget> budgets, AllowOptions options) {
    return MultiVerdict.read(session.call(MultiVerdict.command(budgets, options, null)), budgets);
  }

  /** The same, but it waits its turn, on a connection of its own. */
  public MultiVerdict mallow(List<Budget> budgets, AllowOptions options, Duration wait)
      throws InterruptedException {
    session.checkOpen();
    Command command =
        MultiVerdict.command(budgets, options, Expset.checkWait(wait).isZero() ? null : wait);
    // Without an ID it is not safe to repeat, so it is sent once.
    Lane own = session.borrowLane();
    try {
      return MultiVerdict.read(own.ask(command, Background.nanos(wait) + Call.GIVE_UP), budgets);
    } finally {
      session.giveBack(own);
    }
  }

  /** Replaces the cost or weight of the call with that ID. False if there is no such live call. */
  public boolean settle(String key, String id, long amount) {
    return Replies.flag(call("SETTLE", key, id, amount));
  }

  /** The set as its feed has told it. It creates the feed if need be. */
  public Snapshot snapshot(String key, String feed) {
    return Snapshot.read(session.call(Snapshot.command(key, feed)));
  }

  private Object waitFor(
      Duration wait, Function<Duration, Command> command, Predicate<Object> refusal)
      throws InterruptedException {
    session.checkOpen();
    return new Call(session, session.holds, Call.PATIENCE, command.apply(null))
        .waitingUntil(now() + Background.nanos(Expset.checkWait(wait)), command, refusal)
        .await()
        .reply();
  }

  private Optional<String> displace(Command command, AddOptions options) {
    return Replies.optional(
        session.call(options.addTo(command).flag("TRIM", !options.trims).add("GET")));
  }

  private static Command until(String key, String member, Instant deadline) {
    return deadline.equals(Expset.NEVER)
        ? Command.of("ADD", key, member, Expset.FOREVER)
        : Command.of("PADDAT", key, member, deadline.toEpochMilli());
  }

  private static OptionalLong token(Object reply) {
    return reply == null ? OptionalLong.empty() : OptionalLong.of(Replies.number(reply));
  }
}
