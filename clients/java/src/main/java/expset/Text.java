package expset;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharsetDecoder;
import java.nio.charset.StandardCharsets;

/**
 * Converts between the server's bytes and this package's strings, without loss. Text is UTF-8. Any
 * other byte is a lone surrogate from U+DC80 to U+DCFF.
 */
public final class Text {
  private static final int ESCAPE = 0xDC00;
  private static final int REPLACEMENT = 0xFFFD;

  private Text() {}

  /** The string that stands for these bytes. */
  public static String of(byte[] bytes) {
    String plain = new String(bytes, StandardCharsets.UTF_8);
    if (plain.indexOf(REPLACEMENT) < 0) {
      return plain;
    }
    CharsetDecoder decoder = StandardCharsets.UTF_8.newDecoder();
    ByteBuffer in = ByteBuffer.wrap(bytes);
    CharBuffer out = CharBuffer.allocate(bytes.length);
    while (decoder.decode(in, out, true).isError()) {
      out.put((char) (ESCAPE | (in.get() & 0xFF)));
    }
    return out.flip().toString();
  }

  /** The bytes that this string stands for. */
  public static byte[] bytes(String text) {
    if (!hasSurrogate(text)) {
      return text.getBytes(StandardCharsets.UTF_8);
    }
    var out = new ByteArrayOutputStream();
    for (int point : text.codePoints().toArray()) {
      if (!isSurrogate(point)) {
        out.writeBytes(Character.toString(point).getBytes(StandardCharsets.UTF_8));
      } else if (point >= ESCAPE + 0x80 && point <= ESCAPE + 0xFF) {
        out.write(point - ESCAPE);
      } else {
        throw new IllegalArgumentException("the string has half of a surrogate pair");
      }
    }
    return out.toByteArray();
  }

  private static boolean hasSurrogate(String text) {
    for (int i = 0; i < text.length(); i++) {
      if (isSurrogate(text.charAt(i))) {
        return true;
      }
    }
    return false;
  }

  private static boolean isSurrogate(int point) {
    return point >= Character.MIN_SURROGATE && point <= Character.MAX_SURROGATE;
  }
}
