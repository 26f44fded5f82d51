import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import expset.Budget;
import expset.Expset;
import expset.Limit;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Function;

/** The fields of a request, and the protocol's way of writing times. */
record Request(JsonObject json) {
  boolean has(String name) {
    return json.has(name);
  }

  String text(String name) {
    return has(name) ? json.get(name).getAsString() : null;
  }

  long number(String name) {
    return json.get(name).getAsLong();
  }

  Duration duration(String name) {
    return number(name) == -1 ? Expset.FOREVER : Duration.ofMillis(number(name));
  }

  Instant instant(String name) {
    return number(name) == -1 ? Expset.NEVER : Instant.ofEpochMilli(number(name));
  }

  <T> List<T> list(String name, Function<JsonElement, T> read) {
    return json.getAsJsonArray(name).asList().stream().map(read).toList();
  }

  <T> Map<String, T> map(String name, BiFunction<Request, String, T> read) {
    var fields = new Request(json.getAsJsonObject(name));
    Map<String, T> map = new LinkedHashMap<>();
    fields.json.keySet().forEach(field -> map.put(field, read.apply(fields, field)));
    return map;
  }

  String[] texts(String name) {
    return list(name, JsonElement::getAsString).toArray(String[]::new);
  }

  void ifGiven(String name, Runnable action) {
    if (has(name)) {
      action.run();
    }
  }

  Budget budget() {
    List<Limit> limits =
        list(
            "limits",
            item -> {
              JsonArray pair = item.getAsJsonArray();
              return new Limit(pair.get(0).getAsLong(), Duration.ofMillis(pair.get(1).getAsLong()));
            });
    long amount = has("weight") ? number("weight") : has("cost") ? number("cost") : 1;
    return new Budget(
        text("key"),
        has("weight"),
        amount,
        limits,
        Optional.ofNullable(has("op") ? null : text("name")));
  }

  List<Budget> budgets() {
    return list("budgets", item -> new Request(item.getAsJsonObject()).budget());
  }

  static long millis(Duration time) {
    return time.equals(Expset.FOREVER) ? -1 : time.toMillis();
  }

  static Map<String, String> nullable(Map<String, Optional<String>> members) {
    Map<String, String> plain = new HashMap<>();
    members.forEach((member, value) -> plain.put(member, value.orElse(null)));
    return plain;
  }
}
