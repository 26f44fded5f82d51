package expset

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

const longestReplication = 5 * time.Second

// Hold adds a member under a holder of its own, and renews it until [Hold.Release]. Several holds
// can share a member. It takes [Value], [Holder], [Linger], [Rejoin] and [Timeout]. With [NX] or
// [MaxCard] it can fail with [ErrRefused].
func (c *Client) Hold(ctx context.Context, key, member string, ttl time.Duration, options ...HoldOption) (*Hold, error) {
	return c.enter(ctx, &Hold{helper: "hold", key: key, member: member, ttl: ttl}, unwrap(options))
}

// Lock takes the lease on a name, with a fencing token, and renews it until [Hold.Release]. It
// fails with [ErrRefused] if the name is taken. It takes [Wait], [Value], [Replicas], [AtLeast],
// [AtMost] and [Timeout].
func (c *Client) Lock(ctx context.Context, key, name string, ttl time.Duration, options ...LockOption) (*Hold, error) {
	return c.enter(ctx, &Hold{helper: "lock", key: key, member: name, ttl: ttl}, unwrap(options))
}

// Semaphore is like Lock, for one of a number of slots. It takes neither AtLeast nor AtMost.
func (c *Client) Semaphore(ctx context.Context, key string, slots int64, ttl time.Duration, options ...SemaphoreOption) (*Hold, error) {
	name := defaultHolder()
	return c.enter(ctx, &Hold{helper: "semaphore", key: key, member: name, ttl: ttl},
		append(unwrap(options), named("MAXCARD", slots), named("HOLDER", name)))
}

// TryLock is Lock, but tells of a refusal by ok and not by an error.
func (c *Client) TryLock(ctx context.Context, key, name string, ttl time.Duration, options ...LockOption) (lock *Hold, ok bool, err error) {
	return tried(c.Lock(ctx, key, name, ttl, options...))
}

// TrySemaphore is Semaphore, but tells of a refusal by ok and not by an error.
func (c *Client) TrySemaphore(ctx context.Context, key string, slots int64, ttl time.Duration, options ...SemaphoreOption) (slot *Hold, ok bool, err error) {
	return tried(c.Semaphore(ctx, key, slots, ttl, options...))
}

func tried(h *Hold, err error) (*Hold, bool, error) {
	if errors.Is(err, ErrRefused) {
		return nil, false, nil
	}
	return h, err == nil, err
}

var processName = sync.OnceValue(func() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s:%d:", host, os.Getpid())
})

func defaultHolder() string {
	return processName() + time.Now().UTC().Format("20060102T150405Z:") + randomHex(8)
}

// configure applies a helper's options, and checks what neither the compiler nor the server can.
func (h *Hold) configure(c *Client, options []*option) error {
	h.client, h.timeout, h.setting = c, timeoutOf(c, options, defaultTimeout), make(chan struct{}, 1)
	h.linger, h.atLeast = setting[time.Duration](options, "LINGER"), setting[time.Duration](options, "ATLEAST")
	h.rejoins, h.maxCard, h.value = only(options, "REJOIN") != nil, only(options, "MAXCARD"), only(options, "VALUE")
	if h.atMost = Forever; only(options, "ATMOST") != nil {
		h.atMost = setting[time.Duration](options, "ATMOST")
	}
	if h.holder = setting[string](options, "HOLDER"); only(options, "HOLDER") == nil {
		h.holder = defaultHolder()
	}
	h.usualRenewal = h.renewalFor(h.ttl)
	switch replicas := setting[int](options, "REPLICAS"); {
	case h.ttl < time.Millisecond || h.ttl == Forever:
		return fmt.Errorf("expset: a hold needs a ttl of 1ms or more that ends, such as 30*time.Second, not %v", h.ttl)
	case h.linger < 0 || h.linger == Forever:
		return fmt.Errorf("expset: cannot linger for %v", h.linger)
	case h.atLeast < 0 || h.atLeast == Forever:
		return fmt.Errorf("expset: AtLeast cannot be %v", h.atLeast)
	case h.atMost < max(h.atLeast, time.Millisecond):
		return fmt.Errorf("expset: AtMost must be 1ms or more and no less than AtLeast, not %v", h.atMost)
	case replicas < 0:
		return fmt.Errorf("expset: cannot wait for %d replicas", replicas)
	case h.rejoins && only(options, "NX") != nil:
		return errors.New("expset: a lease cannot rejoin: give NX or Rejoin, not both")
	}
	return nil
}

func (c *Client) enter(ctx context.Context, h *Hold, options []*option) (*Hold, error) {
	if err := h.configure(c, options); err != nil {
		return nil, err
	}
	r := c.newRetry(ctx, h.key, h.timeout)
	defer r.end()
	c.router.patience.count(h.ttl, 1)
	defer c.router.patience.count(h.ttl, -1)

	lease := leaseCall(h.key, h.member, max(min(h.ttl, h.atMost), h.atLeast), h.holder, options)
	h.ctx, h.cancel = context.WithCancelCause(ctx)
	err := h.acquire(r, lease, options)
	if err == nil {
		err = c.renewer.add(h)
	}
	c.observer.answered(Observation{Helper: h.helper, Key: h.key, Member: h.member, Waited: time.Since(r.began)}, err)
	if err == nil {
		return h, nil
	}
	h.cancel(err)
	if r.uncertain || h.seen != (moment{}) {
		r.abandon(lease, err)
	}
	return nil, err
}

// acquire ends with a grant that has most of its ttl ahead of it.
func (h *Hold) acquire(r *retry, lease call, options []*option) error {
	for round := range 3 {
		granted, err := h.ask(r, lease, options)
		if err != nil {
			return err
		}
		if !granted {
			return fmt.Errorf("%w: %q in %q is taken, or the set is full", ErrRefused, h.member, h.key)
		}
		// After the first round, the grant can be an earlier round's message that came late.
		live := true
		if round > 0 || now().since(h.start) > h.ttl/3 {
			try, err := r.fetch(h.renewal(now()))
			if err != nil {
				return err
			}
			live, h.start = try.reply == int64(1), try.sent
		}
		if live && h.left(now()) > 0 {
			return nil
		}
	}
	return h.lossBy(errors.New("the server's replies take longer than the ttl"))
}

func (h *Hold) ask(r *retry, lease call, options []*option) (granted bool, err error) {
	if h.helper == "hold" && only(options, "NX") == nil {
		try, err := r.fetch(h.joining())
		if err != nil || h.maxCard != nil && try.reply != int64(1) {
			return false, err
		}
		h.start, h.granted, h.seen = try.sent, try.sent, now()
		return true, nil
	}
	answer, start, err := r.ask(lease, setting[time.Duration](options, "WAIT"))
	if err != nil || !answer.granted() {
		return false, err
	}
	h.token, h.start, h.granted, h.seen = answer.Token, start, start, now()
	if replicas := setting[int](options, "REPLICAS"); replicas > 0 {
		return h.replicate(r, lease, replicas)
	}
	return true, nil
}

// replicate waits for replicas to have the grant. WAIT covers only its own connection's writes, so
// it asks again there. It takes short turns, since others share that connection.
func (h *Hold) replicate(r *retry, lease call, replicas int) (granted bool, err error) {
	limit := min(h.ttl/2, longestReplication)
	r.extend(time.Now().Add(limit))
	turns := h.client.newRetry(r.ctx, h.key, limit)
	defer turns.end()
	for confirmed := 0; confirmed < replicas; {
		var try *request
		err := turns.run(func(n *node) error {
			try = &request{words: lease.words(), replicas: replicas}
			return turns.send(n.counting, try)
		})
		if r.unanswered = turns.unanswered; errors.Is(err, ErrUnavailable) {
			err = fmt.Errorf("%w of %q in %q: %d of %d within %v", ErrNotReplicated, h.member, h.key, confirmed, replicas, limit)
			return false, errors.Join(err, turns.lastErr)
		}
		if err != nil {
			return false, err
		}
		if h.token, granted = try.reply.(int64); !granted {
			return false, nil
		}
		h.start, confirmed = try.sent, try.confirmed
	}
	return true, nil
}
