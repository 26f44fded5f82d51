import expset.Change;
import expset.Expset;
import expset.Watch;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** A watch, and the changes that it has given. */
final class View implements AutoCloseable {
  private final List<List<String>> events = new ArrayList<>();
  private final Watch watch;

  private record Reply(Map<String, String> members, List<List<String>> events, String trouble) {}

  View(Expset sets, Request request) throws InterruptedException {
    String key = request.text("key");
    watch =
        request.has("timeout")
            ? sets.watch(key, this::note, request.duration("timeout"))
            : sets.watch(key, this::note);
  }

  synchronized Object describe() {
    return new Reply(
        Request.nullable(watch.members()),
        List.copyOf(events),
        watch.trouble().map(Driver::message).orElse(null));
  }

  @Override
  public void close() {
    watch.close();
  }

  private synchronized void note(Change change) {
    events.add(
        Arrays.asList(
            change.kind().name().toLowerCase(Locale.ROOT),
            change.member(),
            change.value().orElse(null)));
  }
}
