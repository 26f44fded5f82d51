package expset.internal;

import expset.internal.Connection.Exchange;
import io.lettuce.core.RedisChannelHandler;
import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.RedisCommandTimeoutException;
import io.lettuce.core.RedisConnectionStateListener;
import io.lettuce.core.api.StatefulConnection;
import io.netty.util.concurrent.FastThreadLocalThread;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** A Lettuce connection that is closed when it breaks, before Lettuce can reconnect and resend. */
final class LettuceWire implements Library.Wire, RedisConnectionStateListener {
  private final LettuceLibrary library;
  private final StatefulConnection<byte[], byte[]> connection;
  private final String address;
  private final Consumer<Throwable> onBreak;

  LettuceWire(
      LettuceLibrary library,
      StatefulConnection<byte[], byte[]> connection,
      String address,
      Consumer<Throwable> onBreak) {
    this.library = library;
    this.connection = connection;
    this.address = address;
    this.onBreak = onBreak;
    connection.setTimeout(Duration.ZERO);
    connection.addListener(this);
  }

  /** Netty's own thread writes at once, ahead of what other threads have queued for it. */
  @Override
  public boolean isReady(int unanswered, long bytes) {
    return unanswered == 0 || !(Thread.currentThread() instanceof FastThreadLocalThread);
  }

  @Override
  public void write(List<Exchange> batch) {
    List<Sent> commands = new ArrayList<>(batch.size());
    batch.forEach(
        exchange -> exchange.requests.forEach(each -> commands.add(new Sent(each, exchange))));
    try {
      if (commands.size() == 1) {
        connection.dispatch(commands.get(0));
      } else {
        connection.dispatch(commands);
      }
    } catch (RuntimeException failure) {
      onBreak.accept(failure);
    }
  }

  @Override
  public void close() {
    library.discard(connection);
  }

  @Override
  public String address() {
    return address;
  }

  @Override
  public void onRedisDisconnected(RedisChannelHandler<?, ?> handler) {
    close();
    onBreak.accept(new IOException("the connection was closed"));
  }

  private final class Sent extends LettuceCommand<Object> {
    private final Exchange exchange;

    Sent(Request request, Exchange exchange) {
      super(request, reply -> reply);
      this.exchange = exchange;
    }

    @Override
    public void complete() {
      if (!isDone()) {
        super.complete();
        String error = getError();
        exchange.add(
            error == null
                ? get()
                : Failures.ofReply(error, new RedisCommandExecutionException(error)));
      }
    }

    @Override
    public boolean completeExceptionally(Throwable failure) {
      // A timeout in the client's options is for the application's commands.
      if (failure instanceof RedisCommandTimeoutException || isDone()) {
        return false;
      }
      super.completeExceptionally(failure);
      onBreak.accept(failure);
      return true;
    }

    @Override
    public void cancel() {
      completeExceptionally(new IOException("the connection was closed"));
    }
  }
}
