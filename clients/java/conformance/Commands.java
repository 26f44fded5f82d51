import static java.util.Map.of;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import expset.AddOptions;
import expset.AllowOptions;
import expset.Expset;
import expset.FeedPosition;
import expset.Listing;
import expset.Page;
import expset.ScanOptions;
import expset.Waiter;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;

/** Calls a command's typed method. */
final class Commands {
  private record EntryReply(String member, long ttl, String value) {}

  private record RuleReply(long number, String feed, String stream, List<String> links) {}

  private record WaiterReply(
      String command,
      String member,
      String holder,
      String value,
      Long maxcard,
      String id,
      Long amount,
      long waited,
      long remaining) {}

  private Commands() {}

  static Object run(Expset sets, Request request) throws InterruptedException {
    String key = request.text("key");
    String member = request.text("member");
    return switch (request.text("name")) {
      case "add" -> sets.add(key, member, request.duration("ttl"), conditions(request, true));
      case "addat" -> sets.addAt(key, member, request.instant("at"), conditions(request, true));
      case "touch" -> {
        AddOptions options = conditions(request, true);
        request.ifGiven("at", () -> options.seenAt(request.instant("at")));
        yield sets.touch(key, member, request.duration("window"), options);
      }
      case "displace" ->
          sets.addDisplacing(key, member, request.duration("ttl"), conditions(request, true))
              .orElse(null);
      case "madd" -> sets.madd(key, request.map("ttls", Request::duration));
      case "waiters" ->
          (request.has("count") ? sets.waiters(key, request.number("count")) : sets.waiters(key))
              .stream().map(Commands::waiter).toList();
      case "update" -> sets.update(key, member, request.text("value"));
      case "get" -> sets.get(key, member).orElse(null);
      case "mget" ->
          sets.mget(key, request.texts("members")).stream()
              .map(value -> value.orElse(null))
              .toList();
      case "acquire" -> {
        Duration ttl = request.duration("ttl");
        String holder = request.text("holder");
        AddOptions options = conditions(request, false);
        OptionalLong token =
            request.has("wait")
                ? sets.acquire(key, member, ttl, holder, options, request.duration("wait"))
                : sets.acquire(key, member, ttl, holder, options);
        yield nullable(token);
      }
      case "release" -> sets.release(key, member, request.text("holder"));
      case "holders" -> sets.holders(key, member);
      case "allow" -> {
        var verdict = sets.allow(request.budget(), allowOptions(request));
        yield of(
            "allowed",
            verdict.allowed(),
            "remaining",
            verdict.remaining(),
            "retry",
            Request.millis(verdict.retryAfter()),
            "reset",
            Request.millis(verdict.resetAfter()));
      }
      case "mallow" -> mallow(sets, request);
      case "settle" -> sets.settle(key, request.text("call"), request.number("amount"));
      case "sum" ->
          request.has("within") ? sets.sum(key, request.duration("within")) : sets.sum(key);
      case "card" ->
          request.has("within") ? sets.card(key, request.duration("within")) : sets.card(key);
      case "rem" -> sets.rem(key, request.texts("members"));
      case "pop" ->
          request.has("count")
              ? sets.pop(key, request.number("count"))
              : sets.pop(key).orElse(null);
      case "randmember" ->
          request.has("count")
              ? sets.randMember(key, request.number("count"))
              : sets.randMember(key).orElse(null);
      case "members" -> sets.members(key, listing(request));
      case "entries" ->
          sets.entriesWithTtl(key, new Listing()).stream()
              .map(
                  entry ->
                      new EntryReply(
                          entry.name(), Request.millis(entry.time()), entry.value().orElse(null)))
              .toList();
      case "ismember" -> sets.isMember(key, member);
      case "mismember" -> sets.misMember(key, request.texts("members"));
      case "pttl" -> sets.ttl(key, member).map(Request::millis).orElse(null);
      case "pexpiretime" ->
          sets.expireTime(key, member)
              .map(time -> time.equals(Expset.NEVER) ? -1 : time.toEpochMilli())
              .orElse(null);
      case "scan" -> scan(sets, key, scanOptions(request));
      case "scankeys" -> sets.scanKeys(scanOptions(request)).toList();
      case "inter" -> sets.inter(request.texts("keys"));
      case "union" -> sets.union(request.texts("keys"));
      case "diff" -> sets.diff(request.texts("keys"));
      case "intercard" ->
          request.has("limit")
              ? sets.interCard(request.number("limit"), request.texts("keys"))
              : sets.interCard(request.texts("keys"));
      case "snapshot" -> {
        var snapshot = sets.snapshot(key, request.text("feed"));
        yield of(
            "id",
            snapshot.id(),
            "members",
            Request.nullable(snapshot.members()),
            "epoch",
            snapshot.epoch());
      }
      case "feedcheck" -> sets.feedCheck(request.list("feeds", Commands::position));
      case "info" ->
          sets.info(key)
              .map(
                  info ->
                      of(
                          "kind",
                          info.kind(),
                          "window",
                          info.window().toMillis(),
                          "live",
                          info.live(),
                          "persistent",
                          info.persistent()))
              .orElse(null);
      case "rule" ->
          sets.rule(key)
              .map(
                  rule ->
                      new RuleReply(
                          rule.number(),
                          rule.feed().orElse(null),
                          rule.stream().orElse(null),
                          rule.links()))
              .orElse(null);
      default -> throw new IllegalArgumentException("unknown command " + request.text("name"));
    };
  }

  private static WaiterReply waiter(Waiter waiter) {
    return new WaiterReply(
        waiter.command(),
        waiter.member().orElse(null),
        waiter.holder().orElse(null),
        waiter.value().orElse(null),
        nullable(waiter.maxCard()),
        waiter.id().orElse(null),
        nullable(waiter.amount()),
        Request.millis(waiter.waited()),
        Request.millis(waiter.remaining()));
  }

  private static Long nullable(OptionalLong number) {
    return number.isPresent() ? number.getAsLong() : null;
  }

  private static Object mallow(Expset sets, Request request) throws InterruptedException {
    var verdict =
        request.has("wait")
            ? sets.mallow(request.budgets(), allowOptions(request), request.duration("wait"))
            : sets.mallow(request.budgets(), allowOptions(request));
    var limits =
        verdict.limits().stream()
            .map(
                usage ->
                    of(
                        "used",
                        usage.used(),
                        "retry",
                        Request.millis(usage.retryAfter()),
                        "next",
                        Request.millis(usage.nextAfter()),
                        "reset",
                        Request.millis(usage.resetAfter())))
            .toList();
    return of(
        "allowed",
        verdict.allowed(),
        "retry",
        Request.millis(verdict.retryAfter()),
        "limits",
        limits);
  }

  private static List<String> scan(Expset sets, String key, ScanOptions options) {
    Page<String> page = sets.scan(key, Page.START, options);
    List<String> members = new ArrayList<>(page.items());
    while (!page.isLast()) {
      page = sets.scan(key, page.cursor(), options);
      members.addAll(page.items());
    }
    return members;
  }

  private static FeedPosition position(JsonElement item) {
    JsonArray parts = item.getAsJsonArray();
    return new FeedPosition(
        parts.get(0).getAsString(), parts.get(1).getAsLong(), parts.get(2).getAsString());
  }

  private static AddOptions conditions(Request request, boolean withHolder) {
    var options = new AddOptions();
    request.ifGiven("nx", options::nx);
    request.ifGiven("xx", options::xx);
    request.ifGiven("gt", options::gt);
    request.ifGiven("lt", options::lt);
    request.ifGiven("maxcard", () -> options.maxCard(request.number("maxcard")));
    request.ifGiven("trim", options::trim);
    request.ifGiven("value", () -> options.value(request.text("value")));
    return withHolder && request.has("holder") ? options.holder(request.text("holder")) : options;
  }

  private static AllowOptions allowOptions(Request request) {
    var options = new AllowOptions();
    request.ifGiven("peek", options::peek);
    request.ifGiven("force", options::force);
    request.ifGiven("call", () -> options.id(request.text("call")));
    return options;
  }

  private static Listing listing(Request request) {
    var listing = new Listing();
    request.ifGiven("rev", listing::reversed);
    request.ifGiven("within", () -> listing.within(request.duration("within")));
    if (request.has("limit")) {
      List<Long> limit = request.list("limit", JsonElement::getAsLong);
      listing.limit(limit.get(0), limit.get(1));
    }
    return listing;
  }

  private static ScanOptions scanOptions(Request request) {
    var options = new ScanOptions();
    request.ifGiven("match", () -> options.match(request.text("match")));
    request.ifGiven("count", () -> options.count(request.number("count")));
    return options;
  }
}
