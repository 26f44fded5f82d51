package expset;

import static expset.Background.MILLISECOND;
import static expset.Background.SECOND;
import static expset.Background.now;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/**
 * Reads the feeds of all watches on one server, or in one slot of a cluster.
 *
 * <p>Each round is one XREAD, then one FEEDCHECK with the same ids, and only then are entries
 * applied. The check also fails after a failover or restart, so a lost connection alone needs no
 * new snapshot.
 */
final class FeedReader {
  /** A stream entry's id. */
  record Id(long millis, long sequence) implements Comparable<Id> {
    static Id parse(String text) {
      int dash = text.indexOf('-');
      return new Id(
          Long.parseUnsignedLong(text.substring(0, dash)),
          Long.parseUnsignedLong(text.substring(dash + 1)));
    }

    static Id min(Id a, Id b) {
      return a.compareTo(b) <= 0 ? a : b;
    }

    @Override
    public int compareTo(Id other) {
      return millis == other.millis
          ? Long.compareUnsigned(sequence, other.sequence)
          : Long.compareUnsigned(millis, other.millis);
    }

    @Override
    public String toString() {
      return Long.toUnsignedString(millis) + "-" + Long.toUnsignedString(sequence);
    }
  }

  /** How far a watch has read, since one snapshot. */
  static final class Cursor {
    final Watch watch;
    final String feed;
    private final Source source;
    private Id id;
    private volatile boolean dropped;

    Cursor(Watch watch, String feed, Snapshot snapshot) {
      this.watch = watch;
      this.feed = feed;
      source = new Source(feed, snapshot.epoch());
      id = Id.parse(snapshot.id());
    }

    private void drop() {
      dropped = true;
      watch.resynchronize();
    }
  }

  private record Source(String feed, long epoch) {}

  private record Item(Id id, Map<String, Object> fields) {}

  /** What one read gave for one feed. */
  private record Batch(Id last, Map<String, List<Item>> byKey) {}

  private final Session session;
  private final Lane lane;
  private final List<Cursor> cursors = new ArrayList<>();
  private boolean ended;
  private long checkedAt;
  private int failures;

  FeedReader(Session session, Cursor first) {
    this.session = session;
    lane = new Lane(session.topology);
    cursors.add(first);
  }

  FeedReader start() {
    Background.run(this::run);
    return this;
  }

  /** False if this reader has ended, for want of watches. */
  synchronized boolean add(Cursor cursor) {
    return !ended && cursors.add(cursor);
  }

  void close() {
    lane.close();
  }

  private synchronized List<Cursor> current() {
    cursors.removeIf(cursor -> cursor.dropped || cursor.watch.isClosed());
    ended = cursors.isEmpty();
    return List.copyOf(cursors);
  }

  private void run() {
    try {
      for (List<Cursor> round = current(); !round.isEmpty(); round = current()) {
        try {
          read(round);
          failures = 0;
        } catch (RuntimeException failure) {
          recover(round, Failures.ofConnection(failure));
        }
      }
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
    } finally {
      lane.close();
    }
  }

  private void read(List<Cursor> round) throws InterruptedException {
    Map<String, Id> from = new LinkedHashMap<>();
    round.forEach(cursor -> from.merge(cursor.feed, cursor.id, Id::min));
    // A new watch joins the next round, so rounds are as short as their cost allows.
    long block = Math.min(SECOND, SECOND / 4 + from.size() * MILLISECOND / 4);
    Command read =
        new Command("XREAD")
            .add(
                "COUNT",
                failures > 1 ? 10 : 1_000,
                "BLOCK",
                failures > 0 ? 1 : block / MILLISECOND,
                "STREAMS");
    from.keySet().forEach(read::key);
    Map<String, Batch> batches = new HashMap<>();
    Replies.fields(ask(read.addAll(from.values()), block))
        .forEach((feed, entries) -> batches.put(feed, batch(entries)));

    boolean checksAll = batches.isEmpty() || failures > 0 || now() - checkedAt > block;
    if (checksAll) {
      checkedAt = now();
    }
    List<Cursor> due =
        checksAll
            ? round
            : round.stream().filter(cursor -> batches.containsKey(cursor.feed)).toList();
    Set<Source> broken = check(due);
    deliver(
        due,
        cursor -> {
          if (broken.contains(cursor.source)) {
            cursor.drop();
          } else {
            apply(cursor, batches.get(cursor.feed));
          }
        });
  }

  private Set<Source> check(List<Cursor> due) throws InterruptedException {
    Map<Source, Id> from = new LinkedHashMap<>();
    due.forEach(cursor -> from.merge(cursor.source, cursor.id, Id::min));
    Command check = Command.ofKeys("FEEDCHECK", from.keySet().stream().map(Source::feed).toList());
    from.forEach((source, id) -> check.add(source.epoch(), id));
    Iterator<?> verdicts = Replies.list(ask(check, 0)).iterator();
    Set<Source> broken = new HashSet<>();
    for (Source source : from.keySet()) {
      if (!Replies.flag(verdicts.next())) {
        broken.add(source);
      }
    }
    return broken;
  }

  private static Batch batch(Object entries) {
    Map<String, List<Item>> byKey = new HashMap<>();
    Id last = null;
    for (Object entry : Replies.list(entries)) {
      List<?> parts = Replies.list(entry);
      last = Id.parse(Replies.text(parts.get(0)));
      Map<String, Object> fields = Replies.fields(parts.get(1));
      byKey
          .computeIfAbsent(Replies.text(fields.get("key")), key -> new ArrayList<>())
          .add(new Item(last, fields));
    }
    return new Batch(last, byKey);
  }

  private static void apply(Cursor cursor, Batch batch) {
    if (batch != null && batch.last().compareTo(cursor.id) > 0) {
      for (Item item : batch.byKey().getOrDefault(cursor.watch.key(), List.of())) {
        if (item.id().compareTo(cursor.id) > 0 && !cursor.watch.apply(item.fields())) {
          cursor.drop();
          return;
        }
      }
      cursor.id = batch.last();
    }
    cursor.watch.report(null);
  }

  private void recover(List<Cursor> round, ExpsetException failure) throws InterruptedException {
    if (failures == 0 && failure instanceof Failures.NoReply) {
      // One lost connection, or a pause of this process, is usually mended by the next round.
      failures++;
      return;
    }
    String code = Failures.code(failure);
    Set<Source> broken = new HashSet<>();
    if (code.equals("WRONGTYPE")) {
      // One bad feed fails the read for all, so it has to be found.
      try {
        broken.addAll(check(round));
      } catch (ExpsetException again) {
        failure.addSuppressed(again);
      }
    } else if (code.equals("NOPERM") && !failure.getMessage().contains("command")) {
      round.forEach(cursor -> broken.add(cursor.source));
    }
    deliver(
        round,
        cursor -> {
          if (broken.contains(cursor.source)) {
            cursor.drop();
          } else if (broken.isEmpty()) {
            cursor.watch.report(failure);
          }
        });
    Thread.sleep(Math.min(500, 20L << Math.min(failures++, 5)));
  }

  /** Waits for the listeners, so that a slow one leaves entries on the server and not in memory. */
  private void deliver(List<Cursor> due, Consumer<Cursor> action) throws InterruptedException {
    Background.await(CompletableFuture.runAsync(() -> due.forEach(action), session.listeners));
  }

  private Object ask(Command command, long block) throws InterruptedException {
    // It grows, in case the reply is only very large.
    return lane.ask(command, block + (Call.PATIENCE << Math.min(failures / 2, 2)));
  }
}
