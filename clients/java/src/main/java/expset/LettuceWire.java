package expset;

import io.lettuce.core.RedisChannelHandler;
import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.RedisConnectionStateListener;
import io.lettuce.core.api.StatefulConnection;
import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.output.CommandOutput;
import io.lettuce.core.protocol.AsyncCommand;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.ProtocolKeyword;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;

/** A Lettuce connection that is closed when it breaks, before Lettuce can reconnect and resend. */
final class LettuceWire implements Backend.Wire, RedisConnectionStateListener {
  private final LettuceBackend backend;
  private final StatefulConnection<byte[], byte[]> connection;
  private final AtomicBoolean closed = new AtomicBoolean();
  private volatile List<AsyncCommand<byte[], byte[], Object>> inFlight = List.of();

  LettuceWire(LettuceBackend backend, StatefulConnection<byte[], byte[]> connection) {
    this.backend = backend;
    this.connection = connection;
    connection.setTimeout(Duration.ZERO);
    connection.addListener(this);
  }

  static AsyncCommand<byte[], byte[], Object> prepare(Command command) {
    var arguments = new CommandArgs<>(ByteArrayCodec.INSTANCE);
    for (int i = 0; i < command.arguments.size(); i++) {
      if (i == command.keyIndex) {
        arguments.addKey(command.arguments.get(i));
      } else {
        arguments.add(command.arguments.get(i));
      }
    }
    return new AsyncCommand<>(
        new io.lettuce.core.protocol.Command<>(new Name(command.name), new AnyReply(), arguments));
  }

  @Override
  public List<Object> exchange(List<Command> commands, long timeoutNanos) throws Exception {
    long deadline = Background.now() + timeoutNanos;
    var pending = commands.stream().map(LettuceWire::prepare).toList();
    inFlight = pending;
    if (closed.get()) {
      throw new IOException("the connection was closed");
    }
    connection.dispatch(pending);
    // Waiting for the last one first saves waking for each.
    Object[] replies = new Object[pending.size()];
    for (int i = replies.length - 1; i >= 0; i--) {
      try {
        replies[i] = pending.get(i).get(deadline - Background.now(), TimeUnit.NANOSECONDS);
      } catch (ExecutionException failed) {
        if (!(failed.getCause() instanceof RedisCommandExecutionException error)) {
          throw failed;
        }
        replies[i] = Failures.ofReply(error);
      }
    }
    inFlight = List.of();
    return Arrays.asList(replies);
  }

  @Override
  public void onRedisDisconnected(RedisChannelHandler<?, ?> handler) {
    close();
  }

  @Override
  public void close() {
    if (closed.compareAndSet(false, true)) {
      var failure = new IOException("the connection was closed");
      inFlight.forEach(command -> command.completeExceptionally(failure));
      backend.discard(connection);
    }
  }

  private record Name(byte[] getBytes) implements ProtocolKeyword {
    @Override
    public String toString() {
      return Text.of(getBytes);
    }
  }

  /** Builds a reply of any shape. Lettuce's own outputs each expect one. */
  private static final class AnyReply extends CommandOutput<byte[], byte[], Object> {
    private record Open(List<Object> items, int size) {}

    private final List<Open> open = new ArrayList<>(0);

    AnyReply() {
      super(ByteArrayCodec.INSTANCE, null);
    }

    @Override
    public void set(ByteBuffer bytes) {
      put(bytes == null ? null : codec.decodeValue(bytes));
    }

    @Override
    public void set(long number) {
      put(number);
    }

    @Override
    public void multi(int size) {
      if (size > 0) {
        open.add(new Open(new ArrayList<>(size), size));
      } else {
        put(size == 0 ? List.of() : null);
      }
    }

    private void put(Object value) {
      if (open.isEmpty()) {
        output = value;
        return;
      }
      Open innermost = open.get(open.size() - 1);
      innermost.items().add(value);
      if (innermost.items().size() == innermost.size()) {
        open.remove(open.size() - 1);
        put(innermost.items());
      }
    }
  }
}
