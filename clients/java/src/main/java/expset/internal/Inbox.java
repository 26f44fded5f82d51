package expset.internal;

import static expset.internal.Moment.SECOND;

import expset.ExpsetException;
import java.lang.System.Logger.Level;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;

/** One node's {@code RECEIVE} loop. It hands messages to watches and waits. */
final class Inbox {
  private static final long PATIENCE = 5 * SECOND;

  /**
   * How many RECEIVEs go in one write while a lock is handed on. Its grants come one at a time, so
   * each would otherwise cost the server a read of its own.
   */
  private static final int RECEIVES_AHEAD = 8;

  /** A watch or a wait. Each try joins the node's inbox, and then sends a command that names it. */
  abstract static class Reader extends Retry {
    /** What its messages are about: a key, a key and an ID, or a key, a member and a holder. */
    private final List<String> topic;

    /** The name of the inbox that the latest command named. */
    String inbox;

    private Inbox joined;

    Reader(Session session, List<String> topic, BiConsumer<Object, ExpsetException> outcome) {
      super(session, topic.get(0), null, outcome);
      this.topic = topic;
    }

    abstract void opened(String name);

    abstract void read(List<?> message);

    final void join() {
      joined = node.inbox();
      joined.join(this);
    }

    @Override
    void failed(ExpsetException failure) {
      Inbox used = joined;
      abandonTry();
      if (used != null && Failures.code(failure).equals("NOINBOX")) {
        used.end(inbox, failure);
      }
      super.failed(failure);
    }

    @Override
    void abandonTry() {
      super.abandonTry();
      if (joined != null) {
        joined.readers.computeIfPresent(
            topic, (same, all) -> all.remove(this) && all.isEmpty() ? null : all);
        joined = null;
      }
    }

    private void ended(ExpsetException cause) {
      abandonTry();
      uncertain |= wasWritten();
      failed(cause);
    }
  }

  private final Session session;
  private final Connection connection;
  private final Connection commands;
  private Map<List<String>, List<Reader>> readers = new LinkedHashMap<>();

  /** The requests on its connection that have no reply yet. It always has one while in use. */
  private final Deque<Connection.Exchange> unanswered = new ArrayDeque<>();

  private String name;
  private List<Request> receive;
  private long patience = PATIENCE;
  private long idle;

  Inbox(Session session, String node, Connection commands) {
    this.session = session;
    this.commands = commands;
    connection = new Connection(session, node, RECEIVES_AHEAD);
  }

  private void join(Reader reader) {
    idle = 0;
    readers.computeIfAbsent(reader.topic, first -> new ArrayList<>(1)).add(reader);
    if (name != null) {
      reader.opened(name);
    } else if (!isInUse()) {
      List<Request> open = List.of(new Request("EXPSET.INBOX"));
      unanswered.add(connection.send(open, false, Connection.PATIENCE, this::open));
    }
  }

  /** Ends the server's watch of a key, unless another reader has it. */
  void unwatch(String key) {
    String used = name;
    if (used != null && !readers.containsKey(List.of(key))) {
      commands.send(
          List.of(Request.of("UNWATCH", key, used)),
          false,
          Connection.PATIENCE,
          (replies, failure) -> {
            // With no reply, it could still arrive and cancel a newer watch.
            if (replies == null) {
              end(used, failure);
            }
          });
    }
  }

  boolean isInUse() {
    return !unanswered.isEmpty();
  }

  void tick(long length) {
    connection.tick(length, false);
    idle = readers.isEmpty() ? idle + length : 0;
    if (idle >= Connection.IDLE && isInUse()) {
      forget();
      connection.close(null);
    }
  }

  /** Ends the inbox if it is still that one. */
  private void end(String inbox, ExpsetException cause) {
    if (name != null && name.equals(inbox)) {
      end(cause);
    }
  }

  void end(ExpsetException cause) {
    if (name != null && !readers.isEmpty() && !session.closed) {
      session.loop.afterwards(
          () ->
              Loop.LOG.log(
                  Level.WARNING, "watches and waits are sent again: {0}", cause.getMessage()));
    }
    forget();
    connection.fail(cause);
    List<Reader> ended = all();
    readers = new LinkedHashMap<>();
    ended.forEach(reader -> reader.ended(cause));
  }

  private void forget() {
    unanswered.forEach(exchange -> exchange.outcome = null);
    unanswered.clear();
    name = null;
  }

  private void open(List<Object> replies, ExpsetException failure) {
    if (failure != null) {
      end(failure);
      return;
    }
    name = Replies.text(replies.get(0));
    receive = List.of(new Request("EXPSET.RECEIVE", name, "WAIT", 2));
    receive(1);
    all().forEach(reader -> reader.opened(name));
  }

  private void received(List<Object> replies, ExpsetException failure) {
    if (failure != null) {
      // The libraries do not show bytes as they arrive, so a huge snapshot looks like silence.
      if (failure.getMessage().equals(Failures.SILENT)) {
        patience = Math.min(2 * patience, 60 * SECOND);
      }
      end(failure);
      return;
    }
    List<?> messages = Replies.list(replies.get(0));
    if (messages.isEmpty()) {
      patience = PATIENCE;
    }
    String used = name;
    for (Object message : messages) {
      if (used.equals(name)) {
        deliver(Replies.list(message));
      }
    }
    if (used.equals(name)) {
      boolean handedOn =
          messages.size() == 1
              && Replies.text(Replies.list(messages.get(0)).get(0)).equals("acquire");
      receive(handedOn && !readers.isEmpty() ? RECEIVES_AHEAD : 1);
    }
  }

  /** Follows a reply. Once all are answered it sends more, so a missing reply ends in silence. */
  private void receive(int count) {
    unanswered.remove();
    if (unanswered.isEmpty()) {
      for (int i = 0; i < count; i++) {
        unanswered.add(connection.send(receive, false, patience, this::received));
      }
    }
  }

  private void deliver(List<?> message) {
    int end =
        switch (Replies.text(message.get(0))) {
          case "acquire" -> 4;
          case "mallow" -> 3;
          default -> 2;
        };
    List<String> topic = new ArrayList<>(3);
    message.subList(1, end).forEach(word -> topic.add(Replies.text(word)));
    List.copyOf(readers.getOrDefault(topic, List.of())).forEach(reader -> reader.read(message));
  }

  private List<Reader> all() {
    return readers.values().stream().flatMap(List::stream).toList();
  }
}
