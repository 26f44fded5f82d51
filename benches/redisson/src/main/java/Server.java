import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.StringReader;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.List;
import java.util.Properties;
import javax.net.ssl.TrustManagerFactory;

/** A server from the packages' launcher. */
final class Server implements AutoCloseable {
  final int port;

  /** Null without TLS. */
  final TrustManagerFactory trust;

  private final Process launcher;

  Server(boolean tls) throws IOException, GeneralSecurityException {
    var command =
        tls
            ? List.of("clients/servers/run", "single", "--tls")
            : List.of("clients/servers/run", "single");
    launcher = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    JsonObject ready = read();
    port = ready.get("port").getAsInt();
    trust = tls ? trust(ready.get("ca").getAsString()) : null;
  }

  String url() {
    return (trust == null ? "redis" : "rediss") + "://127.0.0.1:" + port;
  }

  double cpuSeconds() throws IOException {
    launcher.outputWriter().append("send primary INFO cpu\n").flush();
    var info = new Properties();
    info.load(new StringReader(read().get("ok").getAsString()));
    return Double.parseDouble(info.getProperty("used_cpu_sys"))
        + Double.parseDouble(info.getProperty("used_cpu_user"));
  }

  @Override
  public void close() throws IOException {
    launcher.outputWriter().close();
    launcher.onExit().join();
  }

  private JsonObject read() throws IOException {
    return JsonParser.parseString(launcher.inputReader().readLine()).getAsJsonObject();
  }

  private static TrustManagerFactory trust(String path)
      throws IOException, GeneralSecurityException {
    KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
    store.load(null);
    try (var file = new FileInputStream(path)) {
      store.setCertificateEntry(
          "ca", CertificateFactory.getInstance("X.509").generateCertificate(file));
    }
    var factory = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    factory.init(store);
    return factory;
  }
}
