package example;

import expset.AddOptions;
import expset.Expset;
import expset.Listing;
import expset.Watch;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.UUID;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

@RestController
class ActivityController {
  private static final Duration ACTIVE_FOR = Duration.ofMinutes(1);
  private static final Duration EVENTS_KEPT = Duration.ofHours(1);
  private static final Duration LONGEST_TOKEN = Duration.ofDays(30);

  // Names that come from outside get a prefix, since expset reserves one member name.
  private static final String USER = "user:";

  private final Expset sets;
  private final Watch active;

  record Event(String text, Instant at) {}

  ActivityController(Expset sets, Watch active) {
    this.sets = sets;
    this.active = active;
  }

  @PostMapping("/users/{user}/events")
  void record(@PathVariable String user, @RequestParam String what) {
    sets.touch("active", USER + user, ACTIVE_FOR);
    // A random member for each event, so that two equal events are both kept.
    sets.touch(
        "events",
        UUID.randomUUID().toString(),
        EVENTS_KEPT,
        new AddOptions().value(user + ": " + what));
  }

  @GetMapping("/users/active")
  List<String> activeUsers() {
    return sets.members("active", new Listing().reversed()).stream()
        .map(member -> member.substring(USER.length()))
        .toList();
  }

  @GetMapping("/users/active/count")
  int activeCount() {
    if (active.trouble().isPresent()) {
      throw new ResponseStatusException(HttpStatus.SERVICE_UNAVAILABLE, "Redis cannot be reached");
    }
    return active.members().size();
  }

  @GetMapping("/reports")
  List<Event> reports() {
    return newestFirst("reports", new Listing());
  }

  @GetMapping("/events")
  List<Event> events(@RequestParam long seconds) {
    return newestFirst("events", new Listing().within(duration(seconds, EVENTS_KEPT)));
  }

  @PostMapping("/tokens")
  String issueToken(@RequestParam long seconds) {
    String token = UUID.randomUUID().toString();
    sets.add("tokens", token, duration(seconds, LONGEST_TOKEN));
    return token;
  }

  @GetMapping("/tokens/{token}")
  ResponseEntity<Long> secondsLeft(@PathVariable UUID token) {
    return ResponseEntity.of(sets.ttl("tokens", token.toString()).map(Duration::toSeconds));
  }

  @DeleteMapping("/tokens/{token}")
  void revokeToken(@PathVariable UUID token) {
    sets.rem("tokens", token.toString());
  }

  private List<Event> newestFirst(String key, Listing listing) {
    return sets.entriesWithTime(key, listing.reversed()).stream()
        .map(entry -> new Event(entry.value().orElseThrow(), entry.time()))
        .toList();
  }

  private static Duration duration(long seconds, Duration most) {
    if (seconds < 1 || seconds > most.toSeconds()) {
      throw new ResponseStatusException(
          HttpStatus.BAD_REQUEST, "seconds must be from 1 to " + most.toSeconds());
    }
    return Duration.ofSeconds(seconds);
  }
}
