package expset;

import expset.internal.Replies;
import expset.internal.Request;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.Function;

/**
 * A command and the type of its reply, to send in a pipeline, in a transaction or on a connection
 * of your own: see {@link JedisExpset#command}, {@link LettuceExpset#dispatch} and {@link
 * SpringExpset#execute}. {@link Commands} says what each does.
 */
public final class Command<T> {
  final Request request;
  final Function<Object, T> read;
  boolean blocks;

  Command(Request request, Function<Object, T> read) {
    this.request = request;
    this.read = read;
  }

  private static <T> Command<T> of(
      Function<Object, T> read, String name, String key, Object... arguments) {
    return new Command<>(Request.of(name, key, arguments), read);
  }

  public static Command<Boolean> add(String key, String member, Duration ttl, AddOptions options) {
    return of(Replies::flag, "ADD", key, member, ttl, options.words());
  }

  public static Command<Boolean> addAt(
      String key, String member, Instant deadline, AddOptions options) {
    return new Command<>(until(key, member, deadline).add(options.words()), Replies::flag);
  }

  public static Command<Boolean> touch(
      String key, String member, Duration window, AddOptions options) {
    return of(Replies::flag, "TOUCH", key, member, window, options.words());
  }

  public static Command<Optional<String>> addDisplacing(
      String key, String member, Duration ttl, AddOptions options) {
    return displace(Request.of("ADD", key, member, ttl), options);
  }

  public static Command<Optional<String>> addAtDisplacing(
      String key, String member, Instant deadline, AddOptions options) {
    return displace(until(key, member, deadline), options);
  }

  public static Command<Optional<String>> touchDisplacing(
      String key, String member, Duration window, AddOptions options) {
    return displace(Request.of("TOUCH", key, member, window), options);
  }

  public static Command<Long> madd(String key, Map<String, Duration> ttls) {
    Request request = Request.of("MADD", key);
    ttls.forEach((member, ttl) -> request.add(member, ttl));
    return new Command<>(request, Replies::number);
  }

  public static Command<Boolean> update(String key, String member, String value) {
    return of(Replies::flag, "UPDATE", key, member, value);
  }

  public static Command<Optional<String>> get(String key, String member) {
    return of(Replies::optional, "GET", key, member);
  }

  public static Command<List<Optional<String>>> mget(String key, String... members) {
    return of(reply -> Replies.list(reply, Replies::optional), "MGET", key, List.of(members));
  }

  public static Command<Long> rem(String key, String... members) {
    return of(Replies::number, "REM", key, List.of(members));
  }

  public static Command<Optional<String>> pop(String key) {
    return of(Replies::optional, "POP", key);
  }

  public static Command<List<String>> pop(String key, long count) {
    return of(Replies::texts, "POP", key, count);
  }

  public static Command<List<Entry>> popEntries(String key, long count) {
    return of(Replies::entries, "POP", key, count, "WITHVALUES");
  }

  public static Command<List<String>> members(String key, Listing listing) {
    return of(Replies::texts, "MEMBERS", key, listing.words());
  }

  public static Command<List<Entry>> entries(String key, Listing listing) {
    return of(Replies::entries, "MEMBERS", key, "WITHVALUES", listing.words());
  }

  public static Command<List<Timed<Duration>>> entriesWithTtl(String key, Listing listing) {
    return of(
        Readers.timed(3, Replies::millis),
        "MEMBERS",
        key,
        "WITHPTTL",
        "WITHVALUES",
        listing.words());
  }

  public static Command<List<Timed<Instant>>> entriesWithTime(String key, Listing listing) {
    return of(
        Readers.timed(3, Replies::instant),
        "MEMBERS",
        key,
        "WITHPTIME",
        "WITHVALUES",
        listing.words());
  }

  public static Command<List<String>> holders(String key, String member) {
    return of(Replies::texts, "HOLDERS", key, member);
  }

  public static Command<List<Timed<Duration>>> holdersWithTtl(String key, String member) {
    return of(Readers.timed(2, Replies::millis), "HOLDERS", key, member, "WITHPTTL");
  }

  public static Command<List<Timed<Instant>>> holdersWithTime(String key, String member) {
    return of(Readers.timed(2, Replies::instant), "HOLDERS", key, member, "WITHPTIME");
  }

  public static Command<Long> card(String key) {
    return of(Replies::number, "CARD", key);
  }

  public static Command<Long> card(String key, Duration within) {
    return of(Replies::number, "CARD", key, "WITHIN", within);
  }

  public static Command<Boolean> isMember(String key, String member) {
    return of(Replies::flag, "ISMEMBER", key, member);
  }

  public static Command<List<Boolean>> misMember(String key, String... members) {
    return of(reply -> Replies.list(reply, Replies::flag), "MISMEMBER", key, List.of(members));
  }

  public static Command<Optional<Duration>> ttl(String key, String member) {
    return of(Readers.ifLive(Replies::millis), "PTTL", key, member);
  }

  public static Command<Optional<Instant>> expireTime(String key, String member) {
    return of(Readers.ifLive(Replies::instant), "PEXPIRETIME", key, member);
  }

  public static Command<Optional<String>> randMember(String key) {
    return of(Replies::optional, "RANDMEMBER", key);
  }

  public static Command<List<String>> randMember(String key, long count) {
    return of(Replies::texts, "RANDMEMBER", key, count);
  }

  public static Command<List<Entry>> randEntries(String key, long count) {
    return of(Replies::entries, "RANDMEMBER", key, count, "WITHVALUES");
  }

  public static Command<Page<String>> scan(String key, String cursor, ScanOptions options) {
    return of(Readers.page(Replies::texts), "SCAN", key, cursor, options.words());
  }

  public static Command<Page<Entry>> scanEntries(String key, String cursor, ScanOptions options) {
    return of(Readers.page(Replies::entries), "SCAN", key, cursor, "WITHVALUES", options.words());
  }

  public static Command<Page<String>> scanKeys(String cursor, ScanOptions options) {
    return new Command<>(
        new Request("EXPSET.SCANKEYS", cursor, options.words()), Readers.page(Replies::texts));
  }

  public static Command<Set<String>> inter(String... keys) {
    return combine("INTER", keys);
  }

  public static Command<Long> interCard(long limit, String... keys) {
    return new Command<>(
        Request.ofKeys("INTERCARD", List.of(keys)).add("LIMIT", limit), Replies::number);
  }

  public static Command<Set<String>> union(String... keys) {
    return combine("UNION", keys);
  }

  public static Command<Set<String>> diff(String... keys) {
    return combine("DIFF", keys);
  }

  public static Command<Snapshot> snapshot(String key, String feed) {
    return of(Readers::snapshot, "SNAPSHOT", key, feed, "WITHVALUES", "WITHEPOCH");
  }

  public static Command<List<Boolean>> feedCheck(List<FeedPosition> positions) {
    var request = Request.ofKeys("FEEDCHECK", positions.stream().map(FeedPosition::feed).toList());
    positions.forEach(position -> request.add(position.epoch(), position.id()));
    return new Command<>(request, reply -> Replies.list(reply, Replies::flag));
  }

  public static Command<Optional<SetInfo>> info(String key) {
    return of(Readers::info, "INFO", key);
  }

  public static Command<Optional<SetInfo>> infoIfAdopted(String key, String clause) {
    return of(Readers::info, "INFO", key, "ADOPT", List.of(clause.strip().split("\\s+")));
  }

  public static Command<Optional<Rule>> rule(String key) {
    return of(Readers::rule, "RULE", key);
  }

  public static Command<List<String>> help() {
    return new Command<>(new Request("EXPSET.HELP"), Replies::texts);
  }

  public static Command<OptionalLong> acquire(
      String key, String member, Duration ttl, String holder, AddOptions options) {
    return of(Replies::optionalNumber, "ACQUIRE", key, member, ttl, holder, options.words());
  }

  public static Command<Long> release(String key, String member, String holder) {
    return of(Replies::number, "RELEASE", key, member, holder);
  }

  public static Command<List<Waiter>> waiters(String key) {
    return of(reply -> Replies.list(reply, Readers::waiter), "WAITERS", key);
  }

  public static Command<List<Waiter>> waiters(String key, long count) {
    return of(reply -> Replies.list(reply, Readers::waiter), "WAITERS", key, "COUNT", count);
  }

  public static Command<Verdict> allow(Budget budget, AllowOptions options) {
    Request request = Request.of("ALLOW", budget.key());
    budget.limits().forEach(limit -> request.add(limit.amount(), limit.window()));
    request.add(budget.weighted() ? "WEIGHT" : "COST", budget.amount(), options.words());
    return new Command<>(request, Readers::verdict);
  }

  public static Command<MultiVerdict> mallow(List<Budget> budgets, AllowOptions options) {
    return new Command<>(
        Request.mallow(budgets, options.words()), reply -> Replies.verdict(reply, budgets));
  }

  public static Command<Boolean> settle(String key, String id, long amount) {
    return of(Replies::flag, "SETTLE", key, id, amount);
  }

  public static Command<BigInteger> sum(String key) {
    return of(Readers::big, "SUM", key);
  }

  public static Command<BigInteger> sum(String key, Duration within) {
    return of(Readers::big, "SUM", key, "WITHIN", within);
  }

  /** Opens an inbox for the connection that this is sent on, and gives its name. */
  public static Command<String> inbox() {
    return new Command<>(new Request("EXPSET.INBOX"), Replies::text);
  }

  /**
   * The messages so far. Unless the wait is zero, it blocks the inbox's connection for the first.
   */
  public static Command<List<Message>> receive(String inbox, Duration wait) {
    var request =
        new Request("EXPSET.RECEIVE", inbox, wait.isZero() ? List.of() : List.of("WAIT", wait));
    var command = new Command<>(request, Readers::messages);
    command.blocks = !wait.isZero();
    return command;
  }

  /** {@code WATCH}: sends the key's members, and then its changes, to the inbox. */
  public static Command<Void> watchKey(String key, String inbox) {
    return of(reply -> null, "WATCH", key, inbox);
  }

  /** {@code UNWATCH}: false if the key was not watched. */
  public static Command<Boolean> unwatchKey(String key, String inbox) {
    return of(Replies::flag, "UNWATCH", key, inbox);
  }

  /** The token. If it is empty the call is waiting, and its outcome will come to the inbox. */
  public static Command<OptionalLong> acquireWithInbox(
      String key,
      String member,
      Duration ttl,
      String holder,
      AddOptions options,
      Duration wait,
      String inbox) {
    return of(
        Replies::optionalNumber,
        "ACQUIRE",
        key,
        member,
        ttl,
        holder,
        options.words(),
        "WAIT",
        wait,
        "INBOX",
        inbox);
  }

  /** The same for {@code MALLOW}. The options need an {@code id}. */
  public static Command<Optional<MultiVerdict>> mallowWithInbox(
      List<Budget> budgets, AllowOptions options, Duration wait, String inbox) {
    return new Command<>(
        Request.mallow(budgets, options.words(), "WAIT", wait, "INBOX", inbox),
        reply -> Readers.verdictIfAny(reply, budgets));
  }

  private static Request until(String key, String member, Instant deadline) {
    return deadline.equals(Expset.NEVER)
        ? Request.of("ADD", key, member, Expset.FOREVER)
        : Request.of("PADDAT", key, member, deadline.toEpochMilli());
  }

  private static Command<Optional<String>> displace(Request request, AddOptions options) {
    return new Command<>(
        request.add(options.words(), options.has("TRIM") ? List.of() : "TRIM", "GET"),
        Replies::optional);
  }

  private static Command<Set<String>> combine(String name, String... keys) {
    return new Command<>(
        Request.ofKeys(name, List.of(keys)), reply -> Set.copyOf(Replies.texts(reply)));
  }
}
