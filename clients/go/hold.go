package expset

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// The server rounds times to the millisecond, so a hold ends this much sooner here.
const roundingMargin = 2 * time.Millisecond

var (
	errGone        = errors.New("the server no longer has it")
	errUnconfirmed = errors.New("its ttl passed with no renewal confirmed")
	errAtMost      = errors.New("it has been held for as long as AtMost allows")
)

// A Hold keeps a member alive until it is released. It comes from [Client.Hold], [Client.Lock] or
// [Client.Semaphore], and is safe for concurrent use.
type Hold struct {
	client                      *Client
	helper, key, member, holder string
	ttl, timeout, linger        time.Duration
	atLeast, atMost             time.Duration
	rejoins                     bool
	maxCard                     []*option
	token                       int64
	granted, seen               moment // the earliest and the latest that the grant can have been
	usualRenewal                []any

	ctx     context.Context
	cancel  context.CancelCauseFunc
	setting chan struct{} // keeps SetValue's writes in order

	// The rest is guarded by the renewer's mutex.
	value    []*option
	start    moment // when the last confirmed write was sent
	lapsed   bool   // it is lost, and will rejoin
	ended    error
	released func() error // waits for the release, once that has begun
	renewing
}

// Token is a lock's or a semaphore's fencing token, which is higher for each new grant. Have the
// guarded resource refuse a token lower than one that it has seen. It is 0 for a plain hold.
func (h *Hold) Token() int64 { return h.token }

// Holder is the name under which the member is held.
func (h *Hold) Holder() string { return h.holder }

// Context is derived from the one that the hold was taken with. It is also cancelled when the hold
// is released or lost, and in the second case its [context.Cause] is [ErrLost].
func (h *Hold) Context() context.Context { return holdContext{h.ctx, h} }

type holdContext struct {
	context.Context
	hold *Hold
}

// Err looks at the clock, since after a pause the caller can run before any timer does.
func (c holdContext) Err() error {
	c.hold.Held()
	return c.Context.Err()
}

// Held reports whether the member is known to be held at this moment. It sends nothing. With
// [Rejoin] it can become true again.
func (h *Hold) Held() bool {
	h.client.renewer.mu.Lock()
	defer h.client.renewer.unlock()
	return h.check(now())
}

// left is how much longer the hold is sure to last.
func (h *Hold) left(at moment) time.Duration {
	return min(h.ttl-at.since(h.start), h.atMost-at.since(h.granted)) - roundingMargin
}

func (h *Hold) check(at moment) (held bool) {
	switch {
	case h.left(at) > 0:
	case at.since(h.granted) >= h.atMost-roundingMargin:
		h.lose(at, errAtMost)
	case h.lastErr != nil:
		h.lose(at, fmt.Errorf("%w: %w", errUnconfirmed, h.lastErr))
	default:
		h.lose(at, errUnconfirmed)
	}
	return h.ended == nil && !h.lapsed
}

func (h *Hold) lose(at moment, why error) {
	if h.ended != nil || h.lapsed {
		return
	}
	r := h.client.renewer
	r.losses = append(r.losses, h.loss(why))
	if h.lapsed = h.rejoins; h.lapsed {
		r.schedule(h, at, 0)
	} else {
		h.end(h.lossBy(why))
	}
}

func (h *Hold) loss(why error) Observation {
	return Observation{Kind: "lost", Helper: h.helper, Key: h.key, Member: h.member, Err: why}
}

func (h *Hold) lossBy(why error) error {
	return fmt.Errorf("%w: %q in %q: %w", ErrLost, h.member, h.key, why)
}

func (h *Hold) end(cause error) {
	if h.ended == nil {
		h.ended = cause
		h.cancel(cause)
		h.client.renewer.unschedule(h)
		h.client.router.patience.count(h.ttl, -1)
	}
}

func (h *Hold) renewal(at moment) []any {
	ttl := max(min(h.ttl, h.atMost-at.since(h.granted)), h.atLeast-at.since(h.seen), time.Millisecond)
	if ttl == h.ttl {
		return h.usualRenewal
	}
	return h.renewalFor(ttl)
}

func (h *Hold) renewalFor(ttl time.Duration) []any {
	return []any{"EXPSET.ADD", h.key, h.member, seconds(ttl), "XX", "HOLDER", h.holder}
}

func (h *Hold) joining() []any {
	return words("EXPSET.ADD", h.key, h.member, h.ttl, Holder(h.holder), h.maxCard, h.value)
}

// SetValue changes the member's value. With [Rejoin], it is also the value to rejoin with.
func (h *Hold) SetValue(ctx context.Context, value string) error {
	r, renewer := h.client.newRetry(ctx, h.key, h.timeout), h.client.renewer
	defer r.end()
	select {
	case h.setting <- struct{}{}:
		defer func() { <-h.setting }()
	case <-r.ctx.Done():
		return r.err()
	}

	renewer.mu.Lock()
	before := h.value
	h.value = []*option{named("VALUE", value)}
	renewer.mu.Unlock()
	var try *request
	err := r.run(func(n *node) error {
		// Queued under the mutex, it cannot follow the release and undo a linger.
		renewer.mu.Lock()
		if h.check(now()); h.ended != nil {
			renewer.unlock()
			return nil
		}
		try = &request{words: words(h.renewal(now()), h.value)}
		await := r.start(n.commands, try)
		renewer.unlock()
		return await()
	})

	renewer.mu.Lock()
	defer renewer.unlock()
	if err != nil && remedyFor(err) == giveUp {
		h.value = before // It would make a rejoin fail too.
	}
	if err == nil && h.ended == nil && try.reply != int64(1) && try.sent.monotonic >= h.start.monotonic {
		h.lose(now(), errGone)
	}
	if h.ended != nil {
		return h.ended
	}
	return err
}

// Release ends the hold, and returns [ErrLost] if it had been lost. It takes no context, because it
// must run after a cancellation too. If the server is out of reach it returns within the ttl and
// the [Timeout], and keeps trying in the background. Calling it again gives the same result.
func (h *Hold) Release() error { return h.leave()() }

// leave stops the renewals, and starts to release the member or to shorten its stay.
func (h *Hold) leave() (await func() error) {
	h.client.renewer.mu.Lock()
	defer h.client.renewer.unlock()
	if h.released != nil {
		return h.released
	}
	held := h.check(now())
	lost := h.ended
	h.end(ErrClosed)

	var failure error
	done := h.client.inBackground(context.Background(), h.key, h.ttl, func(r *retry) {
		h.client.router.patience.count(h.ttl, 1)
		defer h.client.router.patience.count(h.ttl, -1)
		var try *request
		var missing int64
		err := r.run(func(n *node) error {
			try = &request{}
			try.words, missing = h.leaving(held)
			return r.send(n.commands, try)
		})
		// A resend finds what its own first try left.
		if err == nil && try.reply == missing && !r.uncertain && held && !h.rejoins {
			h.client.renewer.tell(h.loss(errGone))
			failure = h.lossBy(errGone)
		} else if r.ctx.Err() == nil {
			failure = err
		}
	})
	h.released = sync.OnceValue(func() error {
		if closesWithin(done, min(h.timeout, h.ttl/4*3)) && lost == nil {
			return failure
		}
		return lost
	})
	return h.released
}

// leaving returns the command that ends the hold as of now, and its reply if the hold had gone.
func (h *Hold) leaving(held bool) (command []any, missing int64) {
	stay := h.linger
	if held {
		stay = max(stay, h.atLeast-now().since(h.seen))
	}
	if stay > 0 {
		return h.renewalFor(stay), 0
	}
	return []any{"EXPSET.RELEASE", h.key, h.member, h.holder}, -1
}
