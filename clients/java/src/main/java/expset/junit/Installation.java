package expset.junit;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Where the server and the module are. */
record Installation(Path server, Path module) {
  static Installation find(Map<String, String> environment) {
    return new Installation(findServer(environment), findModule(environment));
  }

  private static Path findServer(Map<String, String> environment) {
    List<String> names = choices(environment.get("REDIS_SERVER"), "redis-server", "valkey-server");
    String[] folders = environment.getOrDefault("PATH", "").split(File.pathSeparator);
    return names.stream()
        .flatMap(
            name ->
                name.contains("/")
                    ? Stream.of(Path.of(name))
                    : Stream.of(folders).map(folder -> Path.of(folder, name)))
        .filter(path -> Files.isRegularFile(path) && Files.isExecutable(path))
        .findFirst()
        .orElseThrow(
            () ->
                new IllegalStateException(
                    String.join(" or ", names)
                        + " was not found. Install Redis 7.0.12+ or Valkey 8+, as with 'apt install"
                        + " redis-server' or 'brew install redis', or set REDIS_SERVER to its"
                        + " path."))
        .toAbsolutePath();
  }

  private static Path findModule(Map<String, String> environment) {
    List<String> places =
        choices(
            environment.get("EXPSET_MODULE"),
            "/usr/lib/redis/modules/libexpset.so",
            "/usr/local/lib/expset/libexpset.so");
    return places.stream()
        .map(Path::of)
        .filter(Files::isRegularFile)
        .findFirst()
        .orElseThrow(
            () ->
                new IllegalStateException(
                    "The expset module is not at "
                        + String.join(" or ", places)
                        + ". Install expset's Debian package, or run 'make' in its source and set"
                        + " EXPSET_MODULE to target/release/libexpset.so there."))
        .toAbsolutePath();
  }

  private static List<String> choices(String named, String... usual) {
    return named == null || named.isEmpty() ? List.of(usual) : List.of(named);
  }
}
