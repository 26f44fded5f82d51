package expset.internal;

import static expset.Servers.HOST;
import static expset.Servers.TTL;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import expset.Expset;
import expset.HoldLostException;
import expset.JedisExpset;
import expset.Lease;
import expset.Servers;
import java.time.Clock;
import java.util.concurrent.CompletableFuture;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import redis.clients.jedis.JedisPool;

/** A suspension stops the monotonic clock and the timers, so only the wall clock shows it. */
@Timeout(60)
@SuppressWarnings("deprecation") // JedisPool is in every version.
class SuspensionTest {
  private final Logger log = Logger.getLogger("expset");

  @AfterEach
  void restore() {
    Moment.wallClock = Clock.systemUTC();
    log.setFilter(null);
  }

  @Test
  void holdsAreLostAtOnceAndThatIsLogged() throws Exception {
    String key = Servers.newKey();
    var logged = new CompletableFuture<String>();
    log.setFilter(
        line -> !(line.getMessage().contains("'unasked'") && logged.complete(line.getMessage())));
    try (var pool = new JedisPool(HOST, Servers.shared().port());
        Expset sets = JedisExpset.create(pool)) {
      Lease asked = sets.lock(key, "asked", TTL);
      var lost = new CompletableFuture<HoldLostException>();
      sets.lock(key, "unasked", TTL).onLost(lost::complete);

      Moment.wallClock = Clock.offset(Clock.systemUTC(), TTL);
      assertFalse(asked.isHeld());
      assertTrue(lost.get().getMessage().contains(key));
      assertTrue(logged.get().contains(key));
      assertThrows(HoldLostException.class, asked::close);
    }
  }
}
