package expset;

import java.time.Duration;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * A call that waits on a key, from {@code EXPSET.WAITERS}.
 *
 * @param command {@code acquire} or {@code mallow}
 * @param amount its cost or weight on this key
 * @param remaining how much longer it will wait, which may be {@link Expset#FOREVER}
 */
public record Waiter(
    String command,
    Optional<String> member,
    Optional<String> holder,
    Optional<String> value,
    OptionalLong maxCard,
    Optional<String> id,
    OptionalLong amount,
    Duration waited,
    Duration remaining) {}
