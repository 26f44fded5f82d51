package expset;

import io.lettuce.core.LettuceFutures;
import io.lettuce.core.RedisChannelHandler;
import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.RedisException;
import io.lettuce.core.api.StatefulConnection;
import io.lettuce.core.cluster.SlotHash;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/** Commands share one ordinary Lettuce connection, with its timeout and its reconnecting. */
abstract class LettuceBackend implements Backend {
  private StatefulConnection<byte[], byte[]> shared;
  private String sharedPrimary;
  private final Set<CompletableFuture<Void>> closing = ConcurrentHashMap.newKeySet();

  abstract StatefulConnection<byte[], byte[]> connect();

  @Override
  public Object call(Command command) {
    try {
      StatefulConnection<byte[], byte[]> connection = shared();
      var pending = LettuceWire.prepare(command);
      connection.dispatch(pending);
      return LettuceFutures.awaitOrCancel(
          pending, connection.getTimeout().toNanos(), TimeUnit.NANOSECONDS);
    } catch (RedisCommandExecutionException error) {
      throw Failures.ofReply(error);
    } catch (RedisException | CancellationException error) {
      throw Failures.ofConnection(error);
    }
  }

  @Override
  public int slot(byte[] key) {
    return SlotHash.getSlot(key);
  }

  @Override
  public void close() {
    disconnect();
    // Or a client that is shut down next would close them again, and warn of it.
    Background.awaitAtMost(
        CompletableFuture.allOf(closing.toArray(CompletableFuture<?>[]::new)), Background.SECOND);
  }

  /** Closes a connection without blocking. */
  final void discard(StatefulConnection<?, ?> connection) {
    if (!(connection instanceof RedisChannelHandler<?, ?> handler && handler.isClosed())) {
      CompletableFuture<Void> closed = connection.closeAsync();
      closing.add(closed);
      closed.whenComplete((nothing, failure) -> closing.remove(closed));
    }
  }

  private synchronized StatefulConnection<byte[], byte[]> shared() {
    if (shared == null || !sharedPrimary.equals(primary())) {
      disconnect();
      shared = connect();
      sharedPrimary = primary();
    }
    return shared;
  }

  private synchronized void disconnect() {
    if (shared != null) {
      discard(shared);
      shared = null;
    }
  }
}
