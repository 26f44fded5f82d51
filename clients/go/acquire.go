package expset

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// Hold adds a member under a holder of its own, and renews it until [Hold.Release]. Several holds
// can share a member. It takes [Value], [Holder], [Linger] and [Rejoin]. With [NX] or [MaxCard] it
// can fail with [ErrRefused].
func (c *Client) Hold(ctx context.Context, key, member string, ttl time.Duration, options ...Option) (*Hold, error) {
	if err := checkOptions("Hold", options, "NX", "MAXCARD", "VALUE", "HOLDER", "LINGER", "REJOIN"); err != nil {
		return nil, err
	}
	return c.enter(ctx, key, member, ttl, options, (*entrance).add)
}

// Lock takes the lease on a name, with a fencing token, and renews it until [Hold.Release]. It
// fails with [ErrRefused] if the name is taken. It takes [Wait], [Value] and [Replicas].
func (c *Client) Lock(ctx context.Context, key, name string, ttl time.Duration, options ...Option) (*Hold, error) {
	if err := checkOptions("Lock", options, "WAIT", "VALUE", "REPLICAS"); err != nil {
		return nil, err
	}
	return c.enter(ctx, key, name, ttl, options, (*entrance).acquire)
}

// Semaphore is like Lock, for one of a number of slots.
func (c *Client) Semaphore(ctx context.Context, key string, slots int64, ttl time.Duration, options ...Option) (*Hold, error) {
	if err := checkOptions("Semaphore", options, "WAIT", "VALUE", "REPLICAS"); err != nil {
		return nil, err
	}
	return c.enter(ctx, key, rand.Text(), ttl, append([]Option{MaxCard(slots)}, options...), (*entrance).acquire)
}

// An entrance is a hold that is being taken.
type entrance struct {
	*Hold
	options []Option
	trip    *trip
	granted atomic.Bool
}

// A grant is the server's yes, to a write that was sent at some moment.
type grant struct {
	token int64
	sent  moment
}

type asker func(*entrance, *line, time.Duration) (answer[*grant], error)

func (c *Client) enter(ctx context.Context, key, member string, ttl time.Duration, options []Option, ask asker) (*Hold, error) {
	h, err := newHold(c.heartbeat, key, member, ttl, options)
	if err != nil {
		return nil, err
	}
	e := &entrance{Hold: h, options: options, trip: h.trip()}
	if _, err = cancellable(ctx, func() (*Hold, error) { return h, e.run(ctx, ask) }, func(*Hold) { e.undo() }); err != nil {
		return nil, err
	}
	h.ctx, h.cancel = context.WithCancelCause(ctx)
	if err := c.heartbeat.add(h); err != nil {
		_ = h.Release()
		return nil, err
	}
	return h, nil
}

func newHold(b *heartbeat, key, member string, ttl time.Duration, options []Option) (*Hold, error) {
	h := &Hold{heartbeat: b, key: key, member: member, ttl: ttl}
	h.linger, _ = setting[time.Duration](options, "LINGER")
	_, h.rejoins = setting[any](options, "REJOIN")
	_, lease := setting[any](options, "NX")
	replicas, _ := setting[int](options, "REPLICAS")
	switch {
	case ttl < time.Millisecond || ttl == Forever:
		return nil, fmt.Errorf("expset: a hold needs a ttl of 1ms or more that ends, such as 30*time.Second, not %v", ttl)
	case h.linger < 0 || h.linger == Forever:
		return nil, fmt.Errorf("expset: cannot linger for %v", h.linger)
	case replicas < 0:
		return nil, fmt.Errorf("expset: cannot wait for %d replicas", replicas)
	case lease && h.rejoins:
		return nil, errors.New("expset: a lease cannot rejoin: give NX or Rejoin, not both")
	}
	var named bool
	if h.holder, named = setting[string](options, "HOLDER"); !named {
		h.holder = rand.Text()
	}
	if n, given := setting[int64](options, "MAXCARD"); given {
		h.maxCard = MaxCard(n)
	}
	if value, given := setting[string](options, "VALUE"); given && h.rejoins {
		kept := Value(value)
		h.value = &kept
	}
	h.renewal = words("EXPSET.ADD", key, member, ttl, "XX", "HOLDER", h.holder)
	return h, nil
}

// run ends with a grant that has most of its ttl ahead of it.
func (e *entrance) run(ctx context.Context, ask asker) error {
	deadline := deadlineOf(e.options)
	for range minAttempts {
		g, err := queue(ctx, e.trip, deadline, func(l *line, wait time.Duration) (answer[*grant], error) { return ask(e, l, wait) })
		if err != nil {
			return err
		}
		if g == nil {
			return fmt.Errorf("%w: %q in %q is taken, or the set is full", ErrRefused, e.member, e.key)
		}

		live := true
		// A grant that was a repeat may have an older deadline than it seems to.
		if e.trip.unsure || now()-g.sent > e.ttl/3 {
			err = e.trip.retry(ctx, func(l *line) (err error) {
				g.sent = now()
				live, err = renew(l, e.Hold)
				return err
			})
		}
		if e.token, e.deadline = g.token, g.sent+e.ttl; err != nil || live && now() < e.deadline {
			return err
		}
	}
	return e.lossBy(errors.New("the server's replies take longer than the ttl"))
}

func renew(l *line, h *Hold) (bool, error) { return ask(l, boolean, h.renewal) }

// undo releases whatever may have been granted.
func (e *entrance) undo() {
	if e.granted.Load() || e.trip.unsure {
		_, _ = e.letGo(0)
	}
}

func (e *entrance) add(l *line, _ time.Duration) (answer[*grant], error) {
	sent := now()
	conditions := only(e.options, "NX", "MAXCARD")
	accepted, err := ask(l, boolean, "EXPSET.ADD", e.key, e.member, e.ttl, Holder(e.holder), conditions, only(e.options, "VALUE"))
	accepted = accepted || len(conditions) == 0
	if err == nil && !accepted && e.trip.unsure {
		// It may be our own first attempt that is in the way.
		accepted, err = renew(l, e.Hold)
	}
	if err != nil || !accepted {
		return answer[*grant]{}, err
	}
	e.granted.Store(true)
	return answer[*grant]{&grant{sent: sent}, true}, nil
}

func (e *entrance) acquire(l *line, wait time.Duration) (answer[*grant], error) {
	g := &grant{sent: now()}
	var err error
	g.token, err = ask(l, integer, "EXPSET.ACQUIRE", e.key, e.member, e.ttl, e.holder, only(e.options, "MAXCARD", "VALUE"), Wait(wait))
	if errors.Is(err, redis.Nil) {
		return answer[*grant]{}, nil
	}
	if err != nil {
		return answer[*grant]{}, err
	}
	e.granted.Store(true)
	if replicas, _ := setting[int](e.options, "REPLICAS"); replicas > 0 {
		err = e.replicate(l, replicas)
	}
	return answer[*grant]{g, true}, err
}

// replicate waits for replicas to have the grant. WAIT covers only its own connection's writes, and
// a repeated ACQUIRE may have made none, so it moves the deadline first. If the lease has lapsed
// by then, it is over a ttl old, and run finds that out.
func (e *entrance) replicate(l *line, replicas int) error {
	limit := max(e.ttl/2, time.Millisecond)
	l.patience = maxPatience + limit
	write := command(l.ctx, "EXPSET.ADD", e.key, e.member, e.ttl+time.Millisecond, XX(), Holder(e.holder))
	wait := command(l.ctx, "WAIT", replicas, limit.Milliseconds())
	if err := l.send(write, wait); err != nil {
		return err
	}
	confirmed, err := wait.Int64()
	if err == nil && confirmed < int64(replicas) {
		err = fmt.Errorf("%w: %d of %d within %v", ErrNotReplicated, confirmed, replicas, limit)
	}
	return err
}
