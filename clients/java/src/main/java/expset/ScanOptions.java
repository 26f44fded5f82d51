package expset;

/** The options of a scan. */
public final class ScanOptions extends Options {

  /** Only the names that match a glob. */
  public ScanOptions match(String glob) {
    put("MATCH", glob);
    return this;
  }

  /** About how many to look at for each page. */
  public ScanOptions count(long count) {
    put("COUNT", count);
    return this;
  }
}
