package expset;

import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;

/** The commands that change no set. Each is named after its {@code EXPSET.*} command. */
public abstract sealed class Reads permits Writes {
  final Session session;

  Reads(Session session) {
    this.session = session;
  }

  final Object call(String name, String key, Object... arguments) {
    return session.call(Command.of(name, key, arguments));
  }

  /** The member's value, or empty if it has none or is not live. */
  public Optional<String> get(String key, String member) {
    return Replies.optional(call("GET", key, member));
  }

  /** The value of each member. */
  public List<Optional<String>> mget(String key, String... members) {
    return Replies.list(call("MGET", key, (Object[]) members), Replies::optional);
  }

  /** The live members, due soonest first. */
  public List<String> members(String key) {
    return members(key, new Listing());
  }

  /** The live members that the listing selects. */
  public List<String> members(String key, Listing listing) {
    return Replies.texts(session.call(listing.addTo(Command.of("MEMBERS", key))));
  }

  /** The members with their values. */
  public List<Entry> entries(String key, Listing listing) {
    return Replies.entries(session.call(listing.addTo(Command.of("MEMBERS", key, "WITHVALUES"))));
  }

  /** The members with their values and the time that they have left. */
  public List<Timed<Duration>> entriesWithTtl(String key, Listing listing) {
    return timed(
        listing.addTo(Command.of("MEMBERS", key, "WITHPTTL", "WITHVALUES")), 3, Replies::millis);
  }

  /**
   * The members with their values and their deadlines, or in a window set when they were last seen.
   */
  public List<Timed<Instant>> entriesWithTime(String key, Listing listing) {
    return timed(
        listing.addTo(Command.of("MEMBERS", key, "WITHPTIME", "WITHVALUES")), 3, Replies::instant);
  }

  /** The member's live holders, due soonest first. */
  public List<String> holders(String key, String member) {
    return Replies.texts(call("HOLDERS", key, member));
  }

  /** The holders with the time that they have left. */
  public List<Timed<Duration>> holdersWithTtl(String key, String member) {
    return timed(Command.of("HOLDERS", key, member, "WITHPTTL"), 2, Replies::millis);
  }

  /** The holders with their stored times. */
  public List<Timed<Instant>> holdersWithTime(String key, String member) {
    return timed(Command.of("HOLDERS", key, member, "WITHPTIME"), 2, Replies::instant);
  }

  /** How many members are live. */
  public long card(String key) {
    return Replies.number(call("CARD", key));
  }

  /** How many members of a window set were seen that recently. */
  public long card(String key, Duration within) {
    return Replies.number(call("CARD", key, "WITHIN", within));
  }

  /** The weight of the live calls, which can be past the range of a long. */
  public BigInteger sum(String key) {
    return big(call("SUM", key));
  }

  /** The weight of the calls that are that recent. */
  public BigInteger sum(String key, Duration within) {
    return big(call("SUM", key, "WITHIN", within));
  }

  /** Whether the member is live. */
  public boolean isMember(String key, String member) {
    return Replies.flag(call("ISMEMBER", key, member));
  }

  /** Whether each member is live. */
  public List<Boolean> misMember(String key, String... members) {
    return Replies.list(call("MISMEMBER", key, (Object[]) members), Replies::flag);
  }

  /** {@code PTTL}: the time left, {@link Expset#FOREVER}, or empty if the member is not live. */
  public Optional<Duration> ttl(String key, String member) {
    return ifLive(call("PTTL", key, member)).map(Replies::millis);
  }

  /**
   * {@code PEXPIRETIME}: the deadline, {@link Expset#NEVER}, or empty if the member is not live.
   */
  public Optional<Instant> expireTime(String key, String member) {
    return ifLive(call("PEXPIRETIME", key, member)).map(Replies::instant);
  }

  /** One live member, at random. */
  public Optional<String> randMember(String key) {
    return Replies.optional(call("RANDMEMBER", key));
  }

  /** Live members at random. A negative count allows repeats. */
  public List<String> randMember(String key, long count) {
    return Replies.texts(call("RANDMEMBER", key, count));
  }

  /** Live members at random, with their values. */
  public List<Entry> randEntries(String key, long count) {
    return Replies.entries(call("RANDMEMBER", key, count, "WITHVALUES"));
  }

  /** One page of members. Start with {@link Page#START}. */
  public Page<String> scan(String key, String cursor, ScanOptions options) {
    return Page.read(session.call(options.addTo(Command.of("SCAN", key, cursor))), Replies::texts);
  }

  /** One page of members with their values. */
  public Page<Entry> scanEntries(String key, String cursor, ScanOptions options) {
    return Page.read(
        session.call(options.addTo(Command.of("SCAN", key, cursor, "WITHVALUES"))),
        Replies::entries);
  }

  /**
   * The expiring sets on every primary, fetched page by page as the stream is read. A key may come
   * twice.
   */
  public Stream<String> scanKeys(ScanOptions options) {
    session.checkOpen();
    return session.topology.primaries().stream()
        .flatMap(
            node ->
                Stream.iterate(
                    keys(node, Page.START, options),
                    Objects::nonNull,
                    page -> page.isLast() ? null : keys(node, page.cursor(), options)))
        .flatMap(page -> page.items().stream());
  }

  /** The members that are live in all the sets. */
  public Set<String> inter(String... keys) {
    return combine("INTER", keys);
  }

  /** How many members are live in all the sets. */
  public long interCard(String... keys) {
    return interCard(0, keys);
  }

  /** The same, but it stops counting at the limit, unless that is 0. */
  public long interCard(long limit, String... keys) {
    return Replies.number(
        session.call(Command.ofKeys("INTERCARD", List.of(keys)).add("LIMIT", limit)));
  }

  /** The members that are live in any of the sets. */
  public Set<String> union(String... keys) {
    return combine("UNION", keys);
  }

  /** The members that are live only in the first set. */
  public Set<String> diff(String... keys) {
    return combine("DIFF", keys);
  }

  /** Whether each reader of a feed has missed nothing. */
  public List<Boolean> feedCheck(List<FeedPosition> positions) {
    Command command =
        Command.ofKeys("FEEDCHECK", positions.stream().map(FeedPosition::feed).toList());
    positions.forEach(position -> command.add(position.epoch(), position.id()));
    return Replies.list(session.call(command), Replies::flag);
  }

  /** Describes a set, or is empty for a missing key. */
  public Optional<SetInfo> info(String key) {
    return SetInfo.read(call("INFO", key));
  }

  /** Previews an {@code ADOPT} clause, given as in a rule: {@code "ms WINDOW 60"}. */
  public Optional<SetInfo> infoIfAdopted(String key, String clause) {
    return SetInfo.read(
        session.call(
            Command.of("INFO", key, "ADOPT").addAll(List.of(clause.strip().split("\\s+")))));
  }

  /** The rule that decides for the key. */
  public Optional<Rule> rule(String key) {
    return Rule.read(call("RULE", key));
  }

  /** Each command's syntax and summary. */
  public List<String> help() {
    return Replies.texts(session.call(new Command("EXPSET.HELP")));
  }

  private Page<String> keys(String node, String cursor, ScanOptions options) {
    Command command = options.addTo(new Command("EXPSET.SCANKEYS").add(cursor));
    return Page.read(
        session.topology.backend.isCluster()
            ? session.topology.ask(node, command)
            : session.call(command),
        Replies::texts);
  }

  private Set<String> combine(String name, String... keys) {
    return Set.copyOf(Replies.texts(session.call(Command.ofKeys(name, List.of(keys)))));
  }

  private <T> List<Timed<T>> timed(Command command, int width, Function<Object, T> time) {
    return Replies.rows(
        session.call(command),
        width,
        row ->
            new Timed<>(
                Replies.text(row.get(0)),
                time.apply(row.get(1)),
                Replies.optional(width > 2 ? row.get(2) : null)));
  }

  private static Optional<Object> ifLive(Object reply) {
    return Optional.of(reply).filter(time -> Replies.number(time) != -2);
  }

  private static BigInteger big(Object reply) {
    return new BigInteger(reply instanceof byte[] digits ? Text.of(digits) : reply.toString());
  }
}
