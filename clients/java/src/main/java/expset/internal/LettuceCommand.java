package expset.internal;

import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.output.CommandOutput;
import io.lettuce.core.protocol.Command;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.ProtocolKeyword;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/** A request as Lettuce takes it, on a connection with any codec. */
public class LettuceCommand<T> extends Command<byte[], byte[], T> {
  public LettuceCommand(Request request, Function<Object, T> read) {
    super(new Name(request.name), new AnyReply<>(read), arguments(request));
  }

  private static CommandArgs<byte[], byte[]> arguments(Request request) {
    var arguments = new CommandArgs<>(ByteArrayCodec.INSTANCE);
    for (int i = 0; i < request.arguments.size(); i++) {
      if (i == request.keyIndex) {
        arguments.addKey(request.arguments.get(i));
      } else {
        arguments.add(request.arguments.get(i));
      }
    }
    return arguments;
  }

  private record Name(byte[] getBytes) implements ProtocolKeyword {
    /** Lettuce 6.4 calls this in place of {@link #toString}. */
    @SuppressWarnings("deprecation")
    public String name() {
      return toString();
    }

    @Override
    public String toString() {
      return new String(getBytes, StandardCharsets.US_ASCII);
    }
  }

  /** Builds a reply of any shape. Lettuce's own outputs each expect one. */
  private static final class AnyReply<T> extends CommandOutput<byte[], byte[], T> {
    private record Open(List<Object> items, int size) {}

    private final List<Open> open = new ArrayList<>(0);
    private final Function<Object, T> read;

    AnyReply(Function<Object, T> read) {
      super(ByteArrayCodec.INSTANCE, null);
      this.read = read;
    }

    @Override
    public void set(ByteBuffer bytes) {
      put(bytes == null ? null : codec.decodeValue(bytes));
    }

    @Override
    public void set(long number) {
      put(number);
    }

    @Override
    public void multi(int size) {
      if (size > 0) {
        open.add(new Open(new ArrayList<>(size), size));
      } else {
        put(size == 0 ? List.of() : null);
      }
    }

    private void put(Object value) {
      if (open.isEmpty()) {
        output = read.apply(value);
        return;
      }
      Open innermost = open.get(open.size() - 1);
      innermost.items().add(value);
      if (innermost.items().size() == innermost.size()) {
        open.remove(open.size() - 1);
        put(innermost.items());
      }
    }
  }
}
