package expset

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
)

// Forever is the ttl of a member that never expires, and a wait without an end.
const Forever time.Duration = math.MaxInt64

// Never is the deadline of a member that never expires.
var Never = time.Date(9999, time.December, 31, 23, 59, 59, 999_999_999, time.UTC)

// An Option is one option of a command or a helper. Giving one where it does not apply is an error.
type Option struct {
	name   string
	values []any
}

func option(name string, values ...any) Option { return Option{name, values} }

// NX writes only if the member is not live. It makes a [Hold] a lease.
func NX() Option { return option("NX") }

// XX writes only if the member, or the given holder, is live.
func XX() Option { return option("XX") }

// GT changes a live member only if the new deadline is later.
func GT() Option { return option("GT") }

// LT changes a live member only if the new deadline is sooner.
func LT() Option { return option("LT") }

// MaxCard refuses a new member while n are live.
func MaxCard(n int64) Option { return option("MAXCARD", n) }

// Trim lets a new member into a set that is at its [MaxCard], and displaces the first in order.
func Trim() Option { return option("TRIM") }

// Value stores a value with the member.
func Value(value string) Option { return option("VALUE", value) }

// Holder writes as one of the member's holders.
func Holder(name string) Option { return option("HOLDER", name) }

// At gives Touch an earlier sighting.
func At(seen time.Time) Option { return option("PAT", seen.UnixMilli()) }

// Wait queues for up to that long, or [Forever], in place of a refusal. Zero does not wait.
func Wait(d time.Duration) Option {
	if d <= 0 {
		return Option{}
	}
	return option("WAIT", d)
}

// Cost counts a call n times.
func Cost(n int64) Option { return option("COST", n) }

// Weight gives a call the weight n, in a weighted set.
func Weight(n int64) Option { return option("WEIGHT", n) }

// Peek gives a verdict and records nothing.
func Peek() Option { return option("PEEK") }

// Force records a call even if it is refused.
func Force() Option { return option("FORCE") }

// ID names a call, so that it is charged only once and can be settled.
func ID(id string) Option { return option("ID", id) }

// Rev lists in reverse: on a window set, most recent first.
func Rev() Option { return option("REV") }

// Within reads a window set as if its window were at most d.
func Within(d time.Duration) Option { return option("WITHIN", d) }

// Page skips offset members and lists count, or all the rest if count is negative.
func Page(offset, count int64) Option { return option("LIMIT", offset, count) }

// Match scans only the names that match a glob pattern.
func Match(pattern string) Option { return option("MATCH", pattern) }

// Count is about how many names a scan looks at in one round trip.
func Count(n int64) Option { return option("COUNT", n) }

// AdoptDeadline makes Info preview an ADOPT ... DEADLINE clause. The unit is "s", "ms" or "us".
func AdoptDeadline(unit string, grace time.Duration) Option {
	if grace == 0 {
		return option("ADOPT", unit, "DEADLINE")
	}
	return option("ADOPT", unit, "DEADLINE", "GRACE", grace)
}

// AdoptWindow makes Info preview an ADOPT ... WINDOW clause.
func AdoptWindow(unit string, window time.Duration) Option {
	return option("ADOPT", unit, "WINDOW", window)
}

// Linger keeps a [Hold]'s member for d after its release, so that a reload is no leave and join.
func Linger(d time.Duration) Option { return option("LINGER", d) }

// Rejoin takes a lost [Hold] again, with its latest value. A lease cannot rejoin.
func Rejoin() Option { return option("REJOIN") }

// Replicas counts a lease as granted only once n replicas have it.
func Replicas(n int) Option { return option("REPLICAS", n) }

// Feed names a [Watch]'s feed, which is otherwise looked up in the server's rules.
func Feed(name string) Option { return option("FEED", name) }

// setting returns the value of the option with that name, if there is one.
func setting[T any](options []Option, name string) (value T, given bool) {
	for _, o := range options {
		if o.name == name {
			given = true
			if len(o.values) > 0 {
				value, _ = o.values[0].(T)
			}
		}
	}
	return value, given
}

func only(options []Option, names ...string) []Option {
	return slices.DeleteFunc(slices.Clone(options), func(o Option) bool { return !slices.Contains(names, o.name) })
}

// checkOptions does for a helper what the server does for a command.
func checkOptions(helper string, options []Option, allowed ...string) error {
	for _, o := range options {
		if o.name != "" && !slices.Contains(allowed, o.name) {
			return fmt.Errorf("expset: %s does not take the option %s", helper, o.name)
		}
	}
	return nil
}

// words flattens the parts of a command. It sends a duration in seconds, where go-redis would send
// nanoseconds.
func words(parts ...any) []any { return appendWords(make([]any, 0, len(parts)), parts...) }

func appendWords[T any](all []any, parts ...T) []any {
	for _, part := range parts {
		switch part := any(part).(type) {
		case time.Duration:
			all = append(all, seconds(part))
		case Limit:
			all = append(all, part.Max, seconds(part.Window))
		case Option:
			if part.name != "" {
				all = appendWords(append(all, part.name), part.values...)
			}
		case []Option:
			all = appendWords(all, part...)
		case []Limit:
			all = appendWords(all, part...)
		case []string:
			all = appendWords(all, part...)
		case []any:
			all = appendWords(all, part...)
		default:
			all = append(all, part)
		}
	}
	return all
}

func seconds(d time.Duration) string {
	if d == Forever {
		return "inf"
	}
	return strconv.FormatFloat(d.Seconds(), 'f', -1, 64)
}
