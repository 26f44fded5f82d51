package expset

import (
	"context"
	"errors"
	"time"
)

// An answer is what the server said to a request that can wait.
type answer[T any] struct {
	value T
	final bool // granted, or refused in a way that waiting cannot change
}

// A request asks for a lease or a budget, and waits on the server for up to wait. It names its
// caller, so the server takes a second one for a repeat.
type request[T any] func(l *line, wait time.Duration) (answer[T], error)

// deadlineOf returns when the wait that options ask for ends, which is now if there is none.
func deadlineOf(options []Option) time.Time {
	wait, _ := setting[time.Duration](options, "WAIT")
	return time.Now().Add(min(wait, century))
}

// queue makes a request until its answer is final or the deadline has come.
func queue[T any](ctx context.Context, t *trip, deadline time.Time, r request[T]) (T, error) {
	// Asking first without waiting finds a wrong address or a missing module at once.
	var last answer[T]
	err := t.retry(ctx, func(l *line) (err error) {
		last, err = r(l, 0)
		return err
	})
	for err == nil && !last.final && time.Until(deadline) > time.Millisecond {
		last, err = waitOnce(ctx, t, deadline, r)
		// An operator can end a wait early, for an upgrade.
		if err == nil && !last.final && !sleep(ctx, min(100*time.Millisecond, time.Until(deadline))) {
			err = ctx.Err()
		}
	}
	return last.value, err
}

// waitOnce waits on a line of its own. A silent line looks like a long wait, and giving it up would
// lose the place in the queue. So it also asks again now and then, on another line.
func waitOnce[T any](ctx context.Context, t *trip, deadline time.Time, r request[T]) (answer[T], error) {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	waiter := *t
	waiter.blocks, waiter.until = true, deadline
	var waited answer[T]
	done := make(chan error)
	go func() {
		done <- waiter.retry(waiting, func(l *line) (err error) {
			wait := max(0, time.Until(deadline))
			if wait > century/10 {
				wait = Forever
			}
			l.allow(wait)
			waited, err = r(l, wait)
			return err
		})
	}()

	for interval := max(2*t.patience, time.Second); ; {
		select {
		case err := <-done:
			t.unsure = t.unsure || waiter.unsure
			return waited, err
		case <-time.After(interval):
		}
		var asked answer[T]
		err := t.attempt(ctx, func(l *line) (err error) {
			asked, err = r(l, 0)
			return err
		})
		if err == nil && asked.final || errors.Is(err, ErrNotReplicated) {
			stop()
			<-done
			t.unsure = true
			return asked, err
		}
	}
}
