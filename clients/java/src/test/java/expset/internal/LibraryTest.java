package expset.internal;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.lettuce.core.RedisClient;
import org.junit.jupiter.api.Test;
import redis.clients.jedis.Jedis;

class LibraryTest {
  @Test
  void aLibraryThatIsTooOldIsRefusedByNameAndVersion() {
    String jedis = refusal(Jedis.class, "redis.clients:jedis");
    assertTrue(jedis.matches("expset needs redis.clients:jedis 10.2 or later, not \\d.*"), jedis);
    assertTrue(refusal(RedisClient.class, "io.lettuce:lettuce-core").endsWith(".RELEASE"));
  }

  private static String refusal(Class<?> library, String artifact) {
    return assertThrows(
            IllegalStateException.class, () -> Library.require(library, artifact, "10.2"))
        .getMessage();
  }
}
