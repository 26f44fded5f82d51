package expset;

/** How far a reader has come in a feed, with the epoch of its {@link Snapshot}. */
public record FeedPosition(String feed, long epoch, String id) {}
