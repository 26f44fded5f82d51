package example;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import expset.AddOptions;
import expset.Expset;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.web.server.LocalServerPort;
import org.springframework.http.HttpMethod;
import org.springframework.web.client.RestClient;

class ActivityTest extends ServiceTest {
  private static final Duration DEADLINE = Duration.ofSeconds(30);

  @LocalServerPort int port;
  @Autowired Expset sets;

  @Test
  void listsRecentUsersAndEventsNewestFirst() {
    sets.touch(
        "active",
        "user:gone",
        Duration.ofMinutes(1),
        new AddOptions().seenAt(Instant.now().minusSeconds(59)));
    sets.touch(
        "events",
        "old",
        Duration.ofHours(1),
        new AddOptions().seenAt(Instant.now().minusSeconds(600)).value("gone: logout"));
    request(HttpMethod.POST, "/users/alice/events?what=login").toBodilessEntity();
    // Events of the same millisecond have no order.
    Instant later = Instant.now().plusMillis(2);
    await().until(() -> Instant.now().isAfter(later));
    request(HttpMethod.POST, "/users/bob/events?what=login").toBodilessEntity();

    await()
        .atMost(DEADLINE)
        .untilAsserted(
            () ->
                assertThat(request(HttpMethod.GET, "/users/active").body(String[].class))
                    .containsExactly("bob", "alice"));
    await()
        .atMost(DEADLINE)
        .until(() -> request(HttpMethod.GET, "/users/active/count").body(Integer.class) == 2);
    assertThat(events(300)).containsExactly("bob: login", "alice: login");
    assertThat(events(900)).containsExactly("bob: login", "alice: login", "gone: logout");
    assertThat(status("/events?seconds=0")).isEqualTo(400);
  }

  @Test
  void eachTokenHasItsOwnTtl() {
    String brief = request(HttpMethod.POST, "/tokens?seconds=1").body(String.class);
    String lasting = request(HttpMethod.POST, "/tokens?seconds=600").body(String.class);

    await().atMost(DEADLINE).until(() -> status("/tokens/" + brief) == 404);
    assertThat(request(HttpMethod.GET, "/tokens/" + lasting).body(Long.class))
        .isBetween(500L, 600L);
    request(HttpMethod.DELETE, "/tokens/" + lasting).toBodilessEntity();
    assertThat(status("/tokens/" + lasting)).isEqualTo(404);
  }

  @Test
  void theHealthCheckFindsTheModule() {
    assertThat(request(HttpMethod.GET, "/actuator/health/expset").body(String.class))
        .contains("UP");
  }

  private List<String> events(int seconds) {
    return Stream.of(
            request(HttpMethod.GET, "/events?seconds=" + seconds)
                .body(ActivityController.Event[].class))
        .map(ActivityController.Event::text)
        .toList();
  }

  private int status(String path) {
    return request(HttpMethod.GET, path)
        .onStatus(status -> true, (request, response) -> {})
        .toBodilessEntity()
        .getStatusCode()
        .value();
  }

  private RestClient.ResponseSpec request(HttpMethod method, String path) {
    return RestClient.create("http://127.0.0.1:" + port).method(method).uri(path).retrieve();
  }
}
