package expset;

import expset.internal.Holding;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** Keeps a member alive until it is closed. Use it in try-with-resources. It is thread-safe. */
public sealed class Hold implements AutoCloseable permits Lease {
  final Holding holding;

  Hold(Holding holding) {
    this.holding = holding;
  }

  /** The member that is held. A semaphore makes up its own. */
  public String member() {
    return holding.terms.member();
  }

  /** The holder's name. Unless one was given, it has the host, the process and the time. */
  public String holder() {
    return holding.terms.holder();
  }

  /** Whether it is certain to be held now. This reads the clock, and sends nothing. */
  public boolean isHeld() {
    return holding.isHeld();
  }

  /** Calls the listener once, in the background, when the hold is lost or if it already is. */
  public void onLost(Consumer<? super HoldLostException> listener) {
    holding.onLost(Objects.requireNonNull(listener, "listener"));
  }

  /**
   * Changes the member's value.
   *
   * @throws HoldLostException if the hold is lost
   */
  public void setValue(String value) throws InterruptedException {
    holding.setValue(value).await();
  }

  public CompletableFuture<Void> setValueAsync(String value) {
    return holding.setValue(value).future(nothing -> null);
  }

  /**
   * Releases the member, even in an interrupted thread. If the server cannot be reached, it returns
   * within the timeout and the ttl, and goes on trying in the background.
   *
   * @throws HoldLostException if the hold was lost, unless it rejoins
   */
  @Override
  public void close() {
    holding.close().join();
  }

  public CompletableFuture<Void> closeAsync() {
    return holding.close().future(nothing -> null);
  }
}
