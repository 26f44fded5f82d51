package example;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.StringRedisTemplate;

/** Code that knows nothing of expset. A rule does what its clean-up job did. */
class AdoptTest extends ServiceTest {
  @Autowired StringRedisTemplate redis;

  @Test
  void aPlainSortedSetCleansItself() {
    // In production this is a line in redis.conf.
    redis.execute(
        (RedisCallback<Void>)
            connection -> {
              connection.serverCommands().setConfig("expset.rules", "visitors ADOPT ms WINDOW 600");
              return null;
            });

    long now = System.currentTimeMillis();
    redis.opsForZSet().add("visitors", "carol", now - 599_000);
    redis.opsForZSet().add("visitors", "alice", now - 1_000);
    redis.opsForZSet().add("visitors", "bob", now);

    await()
        .atMost(Duration.ofSeconds(30))
        .untilAsserted(
            () ->
                assertThat(redis.opsForZSet().reverseRange("visitors", 0, -1))
                    .containsExactly("bob", "alice"));
    assertThat(redis.opsForZSet().score("visitors", "bob")).isEqualTo(now);
  }
}
