package expset

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// A Hold keeps a member alive until it is released. It comes from [Client.Hold], [Client.Lock] or
// [Client.Semaphore], and is safe for concurrent use.
type Hold struct {
	heartbeat           *heartbeat
	key, member, holder string
	ttl, linger         time.Duration
	rejoins             bool
	maxCard             Option
	token               int64
	renewal             []any // the command, made once

	ctx        context.Context
	cancel     context.CancelCauseFunc
	setting    sync.Mutex // keeps SetValue's writes in order
	release    sync.Once
	releaseErr error

	// The rest is guarded by the heartbeat's mutex.
	value    *Option
	deadline moment // the ttl after a confirmed write was sent, so never later than the server's
	ended    error
	lastErr  error // why renewals have been failing
	absent   bool  // its next write is a rejoin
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
	h.heartbeat.mu.Lock()
	defer h.heartbeat.mu.Unlock()
	return h.check(now())
}

func (h *Hold) check(at moment) bool {
	if h.ended == nil && at >= h.deadline {
		if h.rejoins {
			h.absent = true
		} else if h.lastErr != nil {
			h.lose(fmt.Errorf("its ttl passed unconfirmed: %w", h.lastErr))
		} else {
			h.lose(errors.New("its ttl passed unconfirmed"))
		}
	}
	return h.ended == nil && at < h.deadline
}

// gone takes the server's word that the holder is not live.
func (h *Hold) gone() {
	if h.rejoins {
		h.absent, h.deadline = true, 0
		h.heartbeat.schedule(h, 0, now())
	} else {
		h.lose(errGone)
	}
}

var errGone = errors.New("the server no longer has it")

func (h *Hold) lose(why error) { h.end(h.lossBy(why)) }

func (h *Hold) lossBy(why error) error {
	return fmt.Errorf("%w: %q in %q: %w", ErrLost, h.member, h.key, why)
}

func (h *Hold) end(cause error) {
	if h.ended == nil {
		h.ended = cause
		h.cancel(cause)
		h.heartbeat.calendar.remove(h)
	}
}

// SetValue changes the member's value. With [Rejoin], it is also the value to rejoin with.
func (h *Hold) SetValue(ctx context.Context, value string) error {
	_, err := cancellable(ctx, func() (bool, error) { return true, h.setValue(ctx, Value(value)) }, nil)
	return err
}

func (h *Hold) setValue(ctx context.Context, value Option) error {
	h.setting.Lock()
	defer h.setting.Unlock()
	mu := &h.heartbeat.mu
	mu.Lock()
	h.check(now())
	ended, before := h.ended, h.value
	if h.rejoins {
		h.value = &value
	}
	h.inFlight++
	mu.Unlock()

	live, err := false, ended
	if ended == nil {
		live, err = fetch(ctx, h.trip(), boolean, h.renewal, value)
	}

	mu.Lock()
	defer mu.Unlock()
	h.landed()
	if fromServer(err) && !transient(err) {
		h.value = before // It would make a rejoin fail too.
	}
	if err == nil && !live {
		h.gone()
		return h.ended
	}
	return err
}

func (h *Hold) trip() *trip { return h.heartbeat.router.trip(h.key, h.ttl) }

// Release ends the hold, and returns [ErrLost] if it had been lost. It takes no context, because it
// must run after a cancellation too. If the server is out of reach it returns within the ttl or
// five seconds, and keeps trying in the background. Calling it again gives the same result.
func (h *Hold) Release() error {
	h.release.Do(func() { h.releaseErr = h.leave() })
	return h.releaseErr
}

func (h *Hold) leave() error {
	h.heartbeat.mu.Lock()
	held := h.check(now())
	h.end(ErrClosed)
	ended, limit := h.ended, min(max(h.deadline-now(), min(h.ttl/2, cleanUpTime)), leavingTime)
	quiet := h.whenQuiet()
	h.heartbeat.mu.Unlock()

	var wasLive bool
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		// A write that is still on its way would undo a linger, or join again after the release.
		if h.rejoins || h.linger > 0 {
			await(quiet, min(h.ttl/3, maxPatience))
		}
		wasLive, err = h.letGo(h.linger)
	}()
	finished := await(done, limit)
	switch {
	case errors.Is(ended, ErrLost):
		return ended
	case !finished || transient(err) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, ErrClosed):
		return nil
	case err == nil && !wasLive && held && !h.rejoins:
		return h.lossBy(errGone)
	}
	return err
}

// letGo tries for a whole ttl to release the member, or to leave it for linger.
func (h *Hold) letGo(linger time.Duration) (wasLive bool, err error) {
	t := h.trip()
	t.until = time.Now().Add(h.ttl)
	ctx, cancel := context.WithDeadline(context.Background(), t.until)
	defer cancel()
	if linger > 0 {
		wasLive, err = fetch(ctx, t, boolean, "EXPSET.ADD", h.key, h.member, linger, XX(), Holder(h.holder))
	} else {
		var remaining int64
		remaining, err = fetch(ctx, t, integer, "EXPSET.RELEASE", h.key, h.member, h.holder)
		wasLive = remaining >= 0
	}
	// A resend finds what its own first attempt left.
	return wasLive || t.unsure, err
}
