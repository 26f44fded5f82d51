package expset;

import java.util.List;
import java.util.Optional;

/**
 * The rule that decides for a key, with its names as they are for that key. A link that cannot be
 * named is left out.
 */
public record Rule(
    long number, String text, Optional<String> stream, Optional<String> feed, List<String> links) {}
