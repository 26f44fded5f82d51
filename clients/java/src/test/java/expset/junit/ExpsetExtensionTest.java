package expset.junit;

import static expset.Servers.TTL;
import static expset.Servers.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import expset.Expset;
import expset.JedisExpset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPool;

@Timeout(120)
@ExtendWith(ExpsetExtension.class)
@SuppressWarnings("deprecation") // JedisPool is in every version.
class ExpsetExtensionTest {
  private final Installation installed = Installation.find(System.getenv());

  /** A test run that is killed. */
  static final class Killed {
    public static void main(String[] arguments) {
      ExpsetServer.shared();
      System.out.println("started");
      Runtime.getRuntime().halt(1);
    }
  }

  @RepeatedTest(2)
  void eachTestFindsAnEmptyServerWithTheModule(ExpsetServer server) {
    try (var pool = new JedisPool(server.host(), server.port());
        Expset sets = JedisExpset.create(pool)) {
      assertThat(sets.add("online", "alice", TTL)).isTrue();
    }
  }

  @Test
  void aServerOfItsOwnTakesSettingsAndLeavesNothing() {
    Path folder;
    ProcessHandle process;
    try (var server = ExpsetServer.start("--maxclients", "50");
        var client = new Jedis(server.host(), server.port(), 60_000)) {
      assertThat(client.configGet("maxclients")).containsValue("50");
      folder = Path.of(client.configGet("dir").get("dir"));
      String pid = client.info("server").split("process_id:")[1].split("\r")[0];
      process = ProcessHandle.of(Long.parseLong(pid)).orElseThrow();
    }
    assertThat(process.isAlive()).isFalse();
    assertThat(folder).doesNotExist();
  }

  @Test
  void theServerEndsWithAJvmThatIsKilled(@TempDir Path temporary) throws Exception {
    Process run =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-Djava.io.tmpdir=" + temporary,
                "-cp",
                System.getProperty("java.class.path"),
                Killed.class.getName())
            .start();
    assertThat(run.inputReader().lines()).containsExactly("started");
    // The folder goes only once the server has.
    eventually(() -> List.of(temporary.toFile().list()).isEmpty());
  }

  @Test
  void valkeyIsFoundOnThePath(@TempDir Path folder) throws Exception {
    Path valkey = Files.createSymbolicLink(folder.resolve("valkey-server"), installed.server());
    var environment =
        Map.of("PATH", "/missing:" + folder, "EXPSET_MODULE", installed.module().toString());
    assertThat(Installation.find(environment).server()).isEqualTo(valkey);
  }

  @Test
  void aFailureSaysWhatToDo(@TempDir Path folder) throws Exception {
    assertThatThrownBy(() -> Installation.find(Map.of("PATH", folder.toString())))
        .hasMessageContaining("redis-server or valkey-server was not found. Install Redis");
    assertThatThrownBy(() -> Installation.find(Map.of("REDIS_SERVER", "/missing/server")))
        .hasMessageContaining("/missing/server was not found");
    var noModule =
        Map.of("REDIS_SERVER", installed.server().toString(), "EXPSET_MODULE", "/missing.so");
    assertThatThrownBy(() -> Installation.find(noModule))
        .hasMessageContaining("not at /missing.so. Install expset");
    var broken = new Installation(installed.server(), Files.createFile(folder.resolve("empty.so")));
    assertThatThrownBy(() -> ExpsetServer.start(broken)).hasMessageContaining("failed to load");
  }
}
