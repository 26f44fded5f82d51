package expset

import (
	"math"
	"time"
)

// Forever is the ttl of a member that never expires, and a wait without an end.
const Forever time.Duration = math.MaxInt64

// Never is the deadline of a member that never expires.
var Never = time.Date(9999, time.December, 31, 23, 59, 59, 999_999_999, time.UTC)

// NX writes only if the member is not live. It makes a [Hold] a lease.
func NX() holderOption { return named("NX") }

// XX writes only if the member, or the given holder, is live.
func XX() writeOption { return named("XX") }

// GT changes a live member only if the new deadline is later.
func GT() AddOption { return named("GT") }

// LT changes a live member only if the new deadline is sooner.
func LT() AddOption { return named("LT") }

// MaxCard refuses a new member while n are live.
func MaxCard(n int64) maxCardOption { return named("MAXCARD", n) }

// Trim lets a new member into a set that is at its [MaxCard], and displaces the first in order.
func Trim() writeOption { return named("TRIM") }

// Value stores a value with the member.
func Value(value string) valueOption { return named("VALUE", value) }

// Holder writes as one of the member's holders.
func Holder(name string) holderOption { return named("HOLDER", name) }

// At gives Touch an earlier sighting.
func At(seen time.Time) TouchOption { return named("PAT", seen.UnixMilli()) }

// Wait queues for up to that long, or [Forever], in place of a refusal. Zero does not wait.
func Wait(d time.Duration) waitOption {
	if d <= 0 {
		return nil
	}
	return named("WAIT", d)
}

// Cost counts a call n times.
func Cost(n int64) Amount { return named("COST", n) }

// Weight gives a call the weight n, in a weighted set.
func Weight(n int64) Amount { return named("WEIGHT", n) }

// Peek gives a verdict and records nothing.
func Peek() callOption { return named("PEEK") }

// Force records a call even if it is refused.
func Force() callOption { return named("FORCE") }

// ID names a call, so that it is charged only once and can be settled.
func ID(id string) callOption { return named("ID", id) }

// Rev lists in reverse: on a window set, most recent first.
func Rev() MembersOption { return named("REV") }

// Within reads a window set as if its window were at most d.
func Within(d time.Duration) withinOption { return named("WITHIN", d) }

// Page skips offset members and lists count, or all the rest if count is negative.
func Page(offset, count int64) MembersOption { return named("LIMIT", offset, count) }

// Match scans only the names that match a glob pattern.
func Match(pattern string) ScanOption { return named("MATCH", pattern) }

// Count is about how many names a scan looks at in one round trip, or the most waiters to list.
func Count(n int64) countOption { return named("COUNT", n) }

// AdoptDeadline makes Info preview an ADOPT ... DEADLINE clause. The unit is "s", "ms" or "us".
func AdoptDeadline(unit string, grace time.Duration) InfoOption {
	if grace == 0 {
		return named("ADOPT", unit, "DEADLINE")
	}
	return named("ADOPT", unit, "DEADLINE", "GRACE", grace)
}

// AdoptWindow makes Info preview an ADOPT ... WINDOW clause.
func AdoptWindow(unit string, window time.Duration) InfoOption {
	return named("ADOPT", unit, "WINDOW", window)
}

// Linger keeps a [Hold]'s member for d after its release, so that a reload is no leave and join.
func Linger(d time.Duration) HoldOption { return named("LINGER", d) }

// Rejoin takes a lost [Hold] again, with its latest value. A lease cannot rejoin.
func Rejoin() HoldOption { return named("REJOIN") }

// Replicas counts a lease as granted only once n replicas have it.
func Replicas(n int) leaseOption { return named("REPLICAS", n) }

// AtLeast keeps a lock taken for d from its grant, even if it is released or the process dies.
func AtLeast(d time.Duration) LockOption { return named("ATLEAST", d) }

// AtMost stops renewing a lock at d from its grant. It is then lost, and free for others.
func AtMost(d time.Duration) LockOption { return named("ATMOST", d) }

// Timeout bounds how long a helper tries to reach the server, apart from its [Wait]. Given to
// [New], it holds for all. Zero is the default: 5 s for [Client.Reserve], and 10 s for the rest.
func Timeout(d time.Duration) timeoutOption { return named("TIMEOUT", min(max(d, 0), century)) }

// A Fallback is what [Client.Reserve] does when it cannot reach the server.
type Fallback int

// The fallbacks. After Allow and Refuse, the reservation is not Checked.
const (
	Raise Fallback = iota // return ErrUnavailable
	Allow
	Refuse
)

// WhenDown chooses a reservation's fallback. The default is [Raise].
func WhenDown(fallback Fallback) ReserveOption { return named("WHENDOWN", fallback) }

// Observer has a function told of grants, refusals, losses, reconnects and new snapshots. It may
// be called on the package's own goroutines, and on several at once, so it must be quick.
func Observer(observe func(Observation)) ClientOption { return named("OBSERVER", observer(observe)) }
