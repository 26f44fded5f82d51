package expset.internal;

import expset.internal.Connection.Exchange;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import redis.clients.jedis.exceptions.JedisDataException;

/** A Jedis connection that callers write to while one thread reads, as Jedis does for Pub/Sub. */
final class JedisWire implements Library.Wire {
  /** What Jedis buffers, and less than any socket does. */
  private static final int BUFFER = 8_192;

  private final redis.clients.jedis.Connection connection;
  private final Consumer<Throwable> onBreak;
  private final Queue<Exchange> unanswered = new ConcurrentLinkedQueue<>();
  private boolean closed;

  JedisWire(redis.clients.jedis.Connection connection, Consumer<Throwable> onBreak) {
    this.connection = connection;
    this.onBreak = onBreak;
    try {
      connection.ping();
    } catch (JedisDataException alsoAnAnswer) {
      Loop.LOG.log(System.Logger.Level.DEBUG, "PING was refused", alsoAnAnswer);
    } catch (RuntimeException failure) {
      close();
      throw failure;
    }
    connection.setSoTimeout(0);
    Loop.daemons("expset-reader").newThread(this::read).start();
  }

  /** A reply with its maps as flat lists. */
  static Object plain(Object reply) {
    if (!(reply instanceof List<?> items)) {
      return reply;
    }
    List<Object> flat = new ArrayList<>(items.size());
    for (Object item : items) {
      if (item instanceof Map.Entry<?, ?> pair) {
        flat.add(plain(pair.getKey()));
        flat.add(plain(pair.getValue()));
      } else {
        flat.add(plain(item));
      }
    }
    return flat;
  }

  @Override
  public boolean isReady(int unansweredCount, long bytes) {
    return bytes <= BUFFER;
  }

  @Override
  public void write(List<Exchange> batch) {
    try {
      send(batch);
    } catch (RuntimeException failure) {
      onBreak.accept(failure);
    }
  }

  @Override
  public void close() {
    Loop.WORKERS.execute(this::disconnect);
  }

  @Override
  public String address() {
    // Before Jedis 7, only the description has it.
    return connection.toString().replaceAll("^.*\\{|}.*$", "");
  }

  private synchronized void send(List<Exchange> batch) {
    // Jedis would reopen a closed socket to write, without AUTH or SELECT.
    if (closed) {
      return;
    }
    int buffered = 0;
    for (Exchange exchange : batch) {
      for (Request request : exchange.requests) {
        // If sendCommand has to flush and that fails, it reads from under the reader.
        if (buffered + request.bytes > BUFFER) {
          flush();
          buffered = 0;
        }
        buffered += request.bytes;
        unanswered.add(exchange);
        connection.sendCommand(() -> request.name, request.words());
      }
    }
    flush();
  }

  private void flush() {
    connection.getMany(0);
  }

  private void read() {
    try {
      while (true) {
        Object reply;
        try {
          reply = plain(connection.getUnflushedObject());
        } catch (JedisDataException error) {
          reply = Failures.ofReply(error.getMessage(), error);
        }
        unanswered.remove().add(reply);
      }
    } catch (RuntimeException failure) {
      onBreak.accept(failure);
    }
  }

  private synchronized void disconnect() {
    closed = true;
    try {
      connection.disconnect();
    } catch (RuntimeException alreadyBroken) {
      Loop.LOG.log(System.Logger.Level.DEBUG, "a connection broke as it closed", alreadyBroken);
    }
  }
}
