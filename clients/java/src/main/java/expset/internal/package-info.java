/**
 * The parts behind the public API, as docs/packages.md describes them. They can change in any
 * release.
 *
 * <p>Unless a method says otherwise, it runs in a step of its session's {@link
 * expset.internal.Loop}. Durations and deadlines are nanoseconds.
 */
package expset.internal;
