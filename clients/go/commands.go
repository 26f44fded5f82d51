package expset

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// Commands has a method for each of the module's commands. Get one from [New], [Pipe] or [Conn].
type Commands struct {
	target interface {
		Process(context.Context, redis.Cmder) error
	}
	client *Client // nil in a pipeline and on one connection
}

// Pipe queues commands in a go-redis pipeline or transaction.
func Pipe(pipe redis.Pipeliner) Commands { return Commands{target: pipe} }

// Conn sends commands on one connection, as [Commands.Inbox] and [Commands.Receive] need.
func Conn(conn *redis.Conn) Commands { return Commands{target: conn} }

// send runs a command whose first argument is its key.
func send[T any](ctx context.Context, c Commands, decode func(*decoder, any) T, parts ...any) Reply[T] {
	return sendAt(ctx, c, 1, decode, parts...)
}

// sendCounted runs a command whose keys follow their number.
func sendCounted[T any](ctx context.Context, c Commands, decode func(*decoder, any) T, name string, keys []string, rest ...any) Reply[T] {
	return sendAt(ctx, c, 2, decode, name, len(keys), keys, rest)
}

func sendAt[T any](ctx context.Context, c Commands, firstKey int8, decode func(*decoder, any) T, parts ...any) Reply[T] {
	cmd := redis.NewCmd(ctx, words(parts...)...)
	cmd.SetFirstKeyPos(firstKey)
	_ = c.target.Process(ctx, cmd) // The command keeps the error.
	return Reply[T]{cmd, decode}
}

// Add adds a member or gives it a new ttl. It takes [NX], [XX], [GT], [LT], [MaxCard], [Trim],
// [Value] and [Holder]. The reply tells whether the member joined or, under a condition, whether
// the write was accepted.
func (c Commands) Add(ctx context.Context, key, member string, ttl time.Duration, options ...AddOption) Reply[bool] {
	return send(ctx, c, boolean, "EXPSET.ADD", key, member, ttl, options)
}

// AddAt is Add with a deadline, which may be [Never].
func (c Commands) AddAt(ctx context.Context, key, member string, deadline time.Time, options ...AddOption) Reply[bool] {
	return send(ctx, c, boolean, addAt(key, member, deadline), options)
}

func addAt(key, member string, deadline time.Time) []any {
	if deadline.Equal(Never) {
		return []any{"EXPSET.ADD", key, member, Forever}
	}
	return []any{"EXPSET.PADDAT", key, member, deadline.UnixMilli()}
}

// Touch records that a member was seen, in a set that keeps the last window. It takes [At], and
// Add's options except GT and LT.
func (c Commands) Touch(ctx context.Context, key, member string, window time.Duration, options ...TouchOption) Reply[bool] {
	return send(ctx, c, boolean, "EXPSET.TOUCH", key, member, window, options)
}

// AddDisplacing is Add with MaxCard and Trim. It replies with the displaced member, or redis.Nil.
func (c Commands) AddDisplacing(ctx context.Context, key, member string, ttl time.Duration, maxCard int64, options ...AddOption) Reply[string] {
	return send(ctx, c, text, "EXPSET.ADD", key, member, ttl, options, MaxCard(maxCard), "TRIM", "GET")
}

// AddAtDisplacing is AddDisplacing with a deadline.
func (c Commands) AddAtDisplacing(ctx context.Context, key, member string, deadline time.Time, maxCard int64, options ...AddOption) Reply[string] {
	return send(ctx, c, text, addAt(key, member, deadline), options, MaxCard(maxCard), "TRIM", "GET")
}

// TouchDisplacing is AddDisplacing for a window set.
func (c Commands) TouchDisplacing(ctx context.Context, key, member string, window time.Duration, maxCard int64, options ...TouchOption) Reply[string] {
	return send(ctx, c, text, "EXPSET.TOUCH", key, member, window, options, MaxCard(maxCard), "TRIM", "GET")
}

// MAdd adds several members, all or none, and replies with how many joined.
func (c Commands) MAdd(ctx context.Context, key string, ttls map[string]time.Duration) Reply[int64] {
	var pairs []any
	for member, ttl := range ttls {
		pairs = append(pairs, member, ttl)
	}
	return send(ctx, c, integer, "EXPSET.MADD", key, pairs)
}

// Update changes a member's value, and replies whether the member is live.
func (c Commands) Update(ctx context.Context, key, member, value string) Reply[bool] {
	return send(ctx, c, boolean, "EXPSET.UPDATE", key, member, value)
}

// Acquire takes a lease that nothing renews, and replies with its fencing token, or redis.Nil. It
// takes [MaxCard], [Value] and [Wait]. Most programs want [Client.Lock].
func (c Commands) Acquire(ctx context.Context, key, member string, ttl time.Duration, holder string, options ...AcquireOption) Reply[int64] {
	if wait := setting[time.Duration](options, "WAIT"); wait > 0 && c.client != nil {
		outcome, err := c.client.waitFor(ctx, leaseCall(key, member, ttl, holder, options), wait)
		if err == nil && outcome.Token == 0 {
			err = redis.Nil
		}
		return replyOf(outcome.Token, err)
	}
	return send(ctx, c, integer, "EXPSET.ACQUIRE", key, member, ttl, holder, options)
}

// Release ends one holder's hold. It replies with how many holders remain, or -1 if that one was
// not live.
func (c Commands) Release(ctx context.Context, key, member, holder string) Reply[int64] {
	return send(ctx, c, integer, "EXPSET.RELEASE", key, member, holder)
}

// Rem removes members, and replies with how many were live.
func (c Commands) Rem(ctx context.Context, key string, members ...string) Reply[int64] {
	return send(ctx, c, integer, "EXPSET.REM", key, members)
}

// Pop removes the member that is due soonest, and replies with it, or redis.Nil.
func (c Commands) Pop(ctx context.Context, key string) Reply[string] {
	return send(ctx, c, text, "EXPSET.POP", key)
}

// PopN removes up to count members.
func (c Commands) PopN(ctx context.Context, key string, count int64) Reply[[]string] {
	return send(ctx, c, texts, "EXPSET.POP", key, count)
}

// PopEntries is PopN with values.
func (c Commands) PopEntries(ctx context.Context, key string, count int64) Reply[[]Entry] {
	return send(ctx, c, entries(withValue), "EXPSET.POP", key, count, "WITHVALUES")
}
