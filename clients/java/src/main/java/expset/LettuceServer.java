package expset;

import io.lettuce.core.api.StatefulConnection;
import io.lettuce.core.sentinel.api.StatefulRedisSentinelConnection;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;

/**
 * Lettuce on one server or under Sentinel. Lettuce asks Sentinel only when it connects, and after a
 * failover the old primary can go on taking writes for seconds. So this asks twice a second.
 */
final class LettuceServer extends LettuceBackend {
  private final Supplier<StatefulConnection<byte[], byte[]>> connector;
  private final Supplier<StatefulRedisSentinelConnection<String, String>> sentinelConnector;
  private final String primaryName;
  private final AtomicBoolean following = new AtomicBoolean();
  private StatefulRedisSentinelConnection<String, String> sentinel;
  private Object address;
  private volatile String primary = ANY_NODE;
  private volatile boolean closed;

  /** {@code primaryName} is null without Sentinel. */
  LettuceServer(
      Supplier<StatefulConnection<byte[], byte[]>> connector,
      Supplier<StatefulRedisSentinelConnection<String, String>> sentinelConnector,
      String primaryName) {
    this.connector = connector;
    this.sentinelConnector = sentinelConnector;
    this.primaryName = primaryName;
  }

  @Override
  StatefulConnection<byte[], byte[]> connect() {
    if (primaryName != null && following.compareAndSet(false, true)) {
      followSentinel();
    }
    return connector.get();
  }

  @Override
  public boolean isCluster() {
    return false;
  }

  @Override
  public String primary() {
    return primary;
  }

  @Override
  public Collection<String> nodes() {
    return List.of();
  }

  @Override
  public Wire open(String node) {
    return new LettuceWire(this, connect());
  }

  @Override
  public void close() {
    closed = true;
    super.close();
  }

  private void followSentinel() {
    if (closed) {
      leaveSentinel();
      return;
    }
    try {
      if (sentinel == null) {
        sentinel = sentinelConnector.get();
        sentinel.setTimeout(Duration.ofSeconds(2));
      }
      Object current = sentinel.sync().getMasterAddrByName(primaryName);
      if (current != null) {
        if (address != null && !address.equals(current)) {
          primary = current.toString();
        }
        address = current;
      }
    } catch (RuntimeException failure) {
      Background.LOG.log(Level.DEBUG, "cannot ask Sentinel for the primary", failure);
      leaveSentinel();
    }
    Background.after(Background.SECOND / 2, () -> Background.run(this::followSentinel));
  }

  private void leaveSentinel() {
    if (sentinel != null) {
      discard(sentinel);
      sentinel = null;
    }
  }
}
