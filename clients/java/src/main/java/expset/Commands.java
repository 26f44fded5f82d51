package expset;

import expset.internal.Replies;
import expset.internal.Request;
import expset.internal.Session;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;

/** The plain commands of an {@link Expset}. Each is named after its {@code EXPSET.*} command. */
public abstract sealed class Commands permits Expset {
  final Session session;
  final Duration timeout;

  Commands(Session session, Duration timeout) {
    this.session = session;
    this.timeout = timeout;
  }

  /** Adds a member or renews it. True if it was not live. */
  public boolean add(String key, String member, Duration ttl) {
    return add(key, member, ttl, new AddOptions());
  }

  /** With a condition, true means that the write was accepted. */
  public boolean add(String key, String member, Duration ttl, AddOptions options) {
    return call(Command.add(key, member, ttl, options));
  }

  /** {@code PADDAT}: adds a member until a deadline, which may be {@link Expset#NEVER}. */
  public boolean addAt(String key, String member, Instant deadline) {
    return addAt(key, member, deadline, new AddOptions());
  }

  public boolean addAt(String key, String member, Instant deadline, AddOptions options) {
    return call(Command.addAt(key, member, deadline, options));
  }

  /** Records that a member was seen, in a set that keeps the last {@code window}. */
  public boolean touch(String key, String member, Duration window) {
    return touch(key, member, window, new AddOptions());
  }

  public boolean touch(String key, String member, Duration window, AddOptions options) {
    return call(Command.touch(key, member, window, options));
  }

  /** {@code TRIM GET}: the member that was displaced. The options need a {@code maxCard}. */
  public Optional<String> addDisplacing(
      String key, String member, Duration ttl, AddOptions options) {
    return call(Command.addDisplacing(key, member, ttl, options));
  }

  public Optional<String> addAtDisplacing(
      String key, String member, Instant deadline, AddOptions options) {
    return call(Command.addAtDisplacing(key, member, deadline, options));
  }

  public Optional<String> touchDisplacing(
      String key, String member, Duration window, AddOptions options) {
    return call(Command.touchDisplacing(key, member, window, options));
  }

  /** Adds all the members or none, and returns how many became live. */
  public long madd(String key, Map<String, Duration> ttls) {
    return call(Command.madd(key, ttls));
  }

  /** Changes a member's value. False if it is not live. */
  public boolean update(String key, String member, String value) {
    return call(Command.update(key, member, value));
  }

  /** The member's value, or empty if it has none or is not live. */
  public Optional<String> get(String key, String member) {
    return call(Command.get(key, member));
  }

  public List<Optional<String>> mget(String key, String... members) {
    return call(Command.mget(key, members));
  }

  /** Removes members, and returns how many were live. */
  public long rem(String key, String... members) {
    return call(Command.rem(key, members));
  }

  /** Removes the member that is due soonest. */
  public Optional<String> pop(String key) {
    return call(Command.pop(key));
  }

  public List<String> pop(String key, long count) {
    return call(Command.pop(key, count));
  }

  public List<Entry> popEntries(String key, long count) {
    return call(Command.popEntries(key, count));
  }

  /** The live members, due soonest first. */
  public List<String> members(String key) {
    return members(key, new Listing());
  }

  public List<String> members(String key, Listing listing) {
    return call(Command.members(key, listing));
  }

  /** The members with their values. */
  public List<Entry> entries(String key, Listing listing) {
    return call(Command.entries(key, listing));
  }

  /** The same, with the time that they have left. */
  public List<Timed<Duration>> entriesWithTtl(String key, Listing listing) {
    return call(Command.entriesWithTtl(key, listing));
  }

  /** The same, with their deadlines, or in a window set when they were last seen. */
  public List<Timed<Instant>> entriesWithTime(String key, Listing listing) {
    return call(Command.entriesWithTime(key, listing));
  }

  /** The member's live holders, due soonest first. */
  public List<String> holders(String key, String member) {
    return call(Command.holders(key, member));
  }

  public List<Timed<Duration>> holdersWithTtl(String key, String member) {
    return call(Command.holdersWithTtl(key, member));
  }

  public List<Timed<Instant>> holdersWithTime(String key, String member) {
    return call(Command.holdersWithTime(key, member));
  }

  /** How many members are live. */
  public long card(String key) {
    return call(Command.card(key));
  }

  /** How many members of a window set were seen that recently. */
  public long card(String key, Duration within) {
    return call(Command.card(key, within));
  }

  /** Whether the member is live. */
  public boolean isMember(String key, String member) {
    return call(Command.isMember(key, member));
  }

  public List<Boolean> misMember(String key, String... members) {
    return call(Command.misMember(key, members));
  }

  /** {@code PTTL}: the time left, {@link Expset#FOREVER}, or empty if the member is not live. */
  public Optional<Duration> ttl(String key, String member) {
    return call(Command.ttl(key, member));
  }

  /** {@code PEXPIRETIME}: the deadline, {@link Expset#NEVER}, or empty if it is not live. */
  public Optional<Instant> expireTime(String key, String member) {
    return call(Command.expireTime(key, member));
  }

  /** One live member, at random. */
  public Optional<String> randMember(String key) {
    return call(Command.randMember(key));
  }

  /** A negative count allows repeats. */
  public List<String> randMember(String key, long count) {
    return call(Command.randMember(key, count));
  }

  public List<Entry> randEntries(String key, long count) {
    return call(Command.randEntries(key, count));
  }

  /** One page of members. Start with {@link Page#START}. */
  public Page<String> scan(String key, String cursor, ScanOptions options) {
    return call(Command.scan(key, cursor, options));
  }

  public Page<Entry> scanEntries(String key, String cursor, ScanOptions options) {
    return call(Command.scanEntries(key, cursor, options));
  }

  /** The expiring sets on every primary, fetched as the stream is read. A key may come twice. */
  public Stream<String> scanKeys(ScanOptions options) {
    return session.primaries(timeout).stream()
        .flatMap(node -> pages(node, options))
        .flatMap(page -> page.items().stream());
  }

  /** The members that are live in all the sets. */
  public Set<String> inter(String... keys) {
    return call(Command.inter(keys));
  }

  public long interCard(String... keys) {
    return interCard(0, keys);
  }

  /** It stops counting at the limit, unless that is 0. */
  public long interCard(long limit, String... keys) {
    return call(Command.interCard(limit, keys));
  }

  /** The members that are live in any of the sets. */
  public Set<String> union(String... keys) {
    return call(Command.union(keys));
  }

  /** The members that are live only in the first set. */
  public Set<String> diff(String... keys) {
    return call(Command.diff(keys));
  }

  /** The set as its feed has told it. It creates the feed if need be. */
  public Snapshot snapshot(String key, String feed) {
    return call(Command.snapshot(key, feed));
  }

  /** Whether each reader of a feed has missed nothing. */
  public List<Boolean> feedCheck(List<FeedPosition> positions) {
    return call(Command.feedCheck(positions));
  }

  /** Describes a set, or is empty for a missing key. */
  public Optional<SetInfo> info(String key) {
    return call(Command.info(key));
  }

  /** Previews an {@code ADOPT} clause, given as in a rule: {@code "ms WINDOW 60"}. */
  public Optional<SetInfo> infoIfAdopted(String key, String clause) {
    return call(Command.infoIfAdopted(key, clause));
  }

  /** The rule that decides for the key. */
  public Optional<Rule> rule(String key) {
    return call(Command.rule(key));
  }

  /** Each command's syntax and summary. */
  public List<String> help() {
    return call(Command.help());
  }

  /** Takes a lease that nothing renews, and returns its token. */
  public OptionalLong acquire(
      String key, String member, Duration ttl, String holder, AddOptions options) {
    return call(Command.acquire(key, member, ttl, holder, options));
  }

  /** The same, but it waits its turn. An interrupt releases whatever was granted meanwhile. */
  public OptionalLong acquire(
      String key, String member, Duration ttl, String holder, AddOptions options, Duration wait)
      throws InterruptedException {
    Options.notNegative("the wait", wait);
    return Replies.optionalNumber(
        session.acquire(key, member, ttl, holder, options.words(), wait, timeout).await());
  }

  /** Ends one hold, and returns how many holders remain, or -1 if that holder was not live. */
  public long release(String key, String member, String holder) {
    return call(Command.release(key, member, holder));
  }

  /** The calls that wait on the key, oldest first. */
  public List<Waiter> waiters(String key) {
    return call(Command.waiters(key));
  }

  public List<Waiter> waiters(String key, long count) {
    return call(Command.waiters(key, count));
  }

  /** Records one call if it passes all the limits. */
  public Verdict allow(String key, Limit... limits) {
    return allow(Budget.cost(key, 1, limits), new AllowOptions());
  }

  public Verdict allow(Budget budget, AllowOptions options) {
    return call(Command.allow(budget, options));
  }

  /** Records a call in all the budgets or in none. In a cluster they must share a slot. */
  public MultiVerdict mallow(List<Budget> budgets, AllowOptions options) {
    return call(Command.mallow(budgets, options));
  }

  /** The same, but it waits its turn. An interrupt refunds whatever was charged meanwhile. */
  public MultiVerdict mallow(List<Budget> budgets, AllowOptions options, Duration wait)
      throws InterruptedException {
    Options.notNegative("the wait", wait);
    return Replies.verdict(
        session.mallow(budgets, options.id, options.words(), wait, timeout).await(), budgets);
  }

  /** Replaces the cost or weight of the call with that ID. False if there is no such live call. */
  public boolean settle(String key, String id, long amount) {
    return call(Command.settle(key, id, amount));
  }

  /** The weight of the live calls, which can be past the range of a long. */
  public BigInteger sum(String key) {
    return call(Command.sum(key));
  }

  public BigInteger sum(String key, Duration within) {
    return call(Command.sum(key, within));
  }

  private <T> T call(Command<T> command) {
    return command.read.apply(session.call(command.request));
  }

  private static Stream<Page<String>> pages(Function<Request, Object> node, ScanOptions options) {
    Function<String, Page<String>> fetch =
        cursor -> {
          Command<Page<String>> command = Command.scanKeys(cursor, options);
          return command.read.apply(node.apply(command.request));
        };
    return Stream.iterate(
        fetch.apply(Page.START),
        Objects::nonNull,
        page -> page.isLast() ? null : fetch.apply(page.cursor()));
  }
}
