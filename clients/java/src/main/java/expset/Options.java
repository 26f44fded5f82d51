package expset;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Options that go to the server as they are. It checks that they fit the command and each other.
 */
abstract class Options {
  private final Map<String, List<Object>> words = new LinkedHashMap<>();

  final void put(String word, Object... arguments) {
    words.put(word, List.of(arguments));
  }

  final Command addTo(Command command) {
    words.forEach((word, arguments) -> command.add(word).addAll(arguments));
    return command;
  }
}
