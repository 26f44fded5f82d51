package expset

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	minPatience = 250 * time.Millisecond
	maxPatience = 2 * time.Second
	// A trip gives up when it has failed this often, and for this long.
	minAttempts = 3
	retryTime   = 3 * time.Second
	// This stands in for Forever where times are added.
	century = 100 * 365 * 24 * time.Hour
	// A cancelled call waits this long for its clean-up, which then goes on in the background.
	cleanUpTime = time.Second
	leavingTime = 5 * time.Second // the same for Release and Close
)

// A trip gets one step of a helper to a key's primary, through lost replies, redirections and
// failovers. The step must be safe to repeat.
type trip struct {
	router   *router
	key      string
	patience time.Duration // for a reply; it doubles when none comes
	blocks   bool          // the step waits on the server, so cancelling cuts its line
	until    time.Time     // if set, it outlasts any outage until then, a module reload too

	unsure bool // an attempt went unanswered, and may have run
	next   redirection
}

// trip makes a trip that notices a lost reply well within ttl.
func (r *router) trip(key string, ttl time.Duration) *trip {
	return &trip{router: r, key: key, patience: min(max(ttl/4, minPatience), maxPatience)}
}

// attempt runs the step once. Unless it blocks, cancelling lets it finish, so that whatever is sent
// to undo it cannot overtake it.
func (t *trip) attempt(ctx context.Context, step func(*line) error) error {
	if t.router.ctx.Err() != nil {
		return ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	n, err := t.router.route(ctx, t.key, t.next)
	if err != nil {
		return err
	}
	if !t.blocks {
		select {
		case n.turns <- struct{}{}:
			defer func() { <-n.turns }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	l := n.take()
	defer n.put(l)
	if t.blocks {
		stop := context.AfterFunc(ctx, l.close)
		defer func() {
			if !stop() {
				l.close()
			}
		}()
	}

	l.patience, l.asking = t.patience, t.next.asking
	began := time.Now()
	err = step(l)
	if l.ctx.Err() != nil && err != nil && l.remote.Load() != nil {
		t.unsure = true
	}
	if unanswered(err) && time.Since(began) >= t.patience {
		t.patience = min(2*t.patience, 4*maxPatience)
	}
	t.next = t.router.learnFrom(err)
	return err
}

// retry runs the step until it succeeds, fails for good, or has failed for too long.
func (t *trip) retry(ctx context.Context, step func(*line) error) error {
	var firstFailure time.Time
	for attempts := 1; ; attempts++ {
		err := t.attempt(ctx, step)
		if err == nil || errors.Is(err, redis.Nil) {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if attempts == 1 {
			firstFailure = time.Now()
		}
		persists := time.Now().Before(t.until) && (transient(err) || errors.Is(err, ErrNoModule))
		retries := transient(err) && (attempts < minAttempts || time.Since(firstFailure) < retryTime)
		if !persists && !retries {
			return err
		}
		if !sleep(ctx, min(2*time.Millisecond+time.Since(firstFailure)/4, time.Second)) {
			return ctx.Err()
		}
	}
}

// fetch is a trip with one command.
func fetch[T any](ctx context.Context, t *trip, decode func(*decoder, any) T, parts ...any) (value T, err error) {
	err = t.retry(ctx, func(l *line) (err error) {
		value, err = ask(l, decode, parts...)
		return err
	})
	return value, err
}

// cancellable runs work, and returns soon after ctx ends even if work cannot. If work fails, or its
// result comes too late to be returned, undo gets that result.
func cancellable[T any](ctx context.Context, work func() (T, error), undo func(T)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	handOver, undone := make(chan outcome), make(chan struct{})
	go func() {
		defer close(undone)
		value, err := work()
		select {
		case handOver <- outcome{value, err}:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil && undo != nil {
			undo(value)
		}
	}()

	var result outcome
	select {
	case result = <-handOver:
		if result.err == nil {
			return result.value, nil
		}
	case <-ctx.Done():
		result.err = ctx.Err()
	}
	if undo != nil {
		await(undone, cleanUpTime)
	}
	return *new(T), result.err
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool { return !await(ctx.Done(), d) }

// await reports whether done was closed within d.
func await(done <-chan struct{}, d time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(d):
		return false
	}
}
