package expset;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.nio.charset.StandardCharsets;
import java.util.Random;
import org.junit.jupiter.api.Test;

class TextTest {
  @Test
  void anyBytesSurvive() {
    var random = new Random(1);
    for (int i = 0; i < 20_000; i++) {
      byte[] bytes = new byte[random.nextInt(12)];
      random.nextBytes(bytes);
      assertArrayEquals(bytes, Text.bytes(Text.of(bytes)));
    }
  }

  @Test
  void textIsUtf8() {
    String text = "é 日本 \uD83D\uDC80";
    assertArrayEquals(text.getBytes(StandardCharsets.UTF_8), Text.bytes(text));
    assertEquals(text, Text.of(text.getBytes(StandardCharsets.UTF_8)));
  }

  @Test
  void halfOfAPairIsRefused() {
    assertThrows(IllegalArgumentException.class, () -> Text.bytes("cut \uD83D"));
  }
}
