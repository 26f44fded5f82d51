package expset.internal;

import expset.Expset;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.security.SecureRandom;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.HexFormat;
import java.util.Objects;

/** What a hold, a lock or a semaphore asks for. An option that was not given is null. */
public record Terms(
    String helper,
    String key,
    String member,
    String holder,
    Duration ttl,
    String value,
    Long maxCard,
    Duration timeout,
    Entrance entrance,
    Stay stay) {
  private static final SecureRandom RANDOM = new SecureRandom();
  private static final String PROCESS = host() + ":" + ProcessHandle.current().pid() + ":";
  private static final DateTimeFormatter TIME =
      DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmss'Z'").withZone(ZoneOffset.UTC);

  /** How it is taken. One that is exclusive is taken with {@code ACQUIRE}. */
  public record Entrance(boolean exclusive, Duration waitUpTo, int replicas) {}

  /** How it ends. */
  public record Stay(boolean rejoin, Duration linger, Duration atLeast, Duration atMost) {}

  /** Refuses bad arguments. */
  public Terms {
    Request.check(key, member, holder, Objects.requireNonNullElse(value, ""));
    if (ttl.isNegative() || ttl.isZero() || ttl.equals(Expset.FOREVER)) {
      throw new IllegalArgumentException("a hold needs a ttl that is above zero and ends: " + ttl);
    }
    if (entrance.exclusive && stay.rejoin) {
      throw new IllegalArgumentException("a lease never rejoins: leave out nx or rejoin");
    }
    if (stay.atMost.compareTo(stay.atLeast) < 0) {
      throw new IllegalArgumentException("atMost is less than atLeast");
    }
  }

  /** A new holder's name, which says who asked and when. */
  public static String newHolder() {
    return PROCESS + TIME.format(Instant.now()) + ":" + randomHex(8);
  }

  static String randomHex(int bytes) {
    byte[] random = new byte[bytes];
    RANDOM.nextBytes(random);
    return HexFormat.of().formatHex(random);
  }

  Request add(Duration time) {
    return Request.of("ADD", key, member, time, "HOLDER", holder);
  }

  Request renewal(Duration time) {
    return Request.of("ADD", key, member, time, "XX", "HOLDER", holder);
  }

  Request release() {
    return Request.of("RELEASE", key, member, holder);
  }

  @Override
  public String toString() {
    return "'" + member + "' in '" + key + "'";
  }

  private static String host() {
    try {
      return InetAddress.getLocalHost().getHostName();
    } catch (UnknownHostException unresolved) {
      return Objects.requireNonNullElse(System.getenv("HOSTNAME"), "localhost");
    }
  }
}
