package expset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	firstPause   = 20 * time.Millisecond
	longestPause = 500 * time.Millisecond
	cleanUpTime  = time.Second // how long a call that has failed stays for its release or refund
)

// A remedy is a row of the retry table in docs/packages.md.
type remedy int

const (
	giveUp remedy = iota
	tryAgain
	reroute
	reconnect // and reroute
)

func remedyFor(err error) remedy {
	switch errorCode(err) {
	case "":
		if errors.Is(err, redis.ErrClosed) || errors.Is(err, errors.ErrUnsupported) {
			return giveUp
		}
		return reconnect
	case "READONLY", "MASTERDOWN", "UNBLOCKED":
		return reconnect
	case "MOVED", "CLUSTERDOWN":
		return reroute
	case "ASK", "TRYAGAIN", "LOADING", "BUSY", "OOM", "NOREPLICAS", "MISCONF", "NOINBOX":
		return tryAgain
	}
	return giveUp
}

// A backoff says when and where to try next. The zero value is for the first try.
type backoff struct {
	failures   int
	lastErr    error
	redirected string // an address
	asking     bool
}

// after takes note of a failure, and returns the pause before the next try.
func (b *backoff) after(err error, r *router) time.Duration {
	*b = backoff{failures: b.failures + 1, lastErr: err}
	if remedyFor(err) >= reroute {
		r.refresh()
	}
	if f := strings.Fields(serverText(err)); len(f) == 3 && (f[0] == "MOVED" || f[0] == "ASK") && f[2][0] != ':' {
		b.redirected, b.asking = f[2], f[0] == "ASK"
	}
	if b.failures == 1 {
		return 0
	}
	return min(firstPause<<min(b.failures-2, 8), longestPause)
}

var errTimeUp = errors.New("the timeout has passed")

// A retry gets one call's commands to a key's node, until its time is up. Each must be safe to
// repeat. It is for one goroutine, which must end it.
type retry struct {
	client *Client
	key    string
	ctx    context.Context // ends with the caller's, at the deadline, and when the Client closes
	timer  *time.Timer
	end    func()

	began     time.Time
	deadline  time.Time
	timeout   time.Duration
	persists  bool // it retries every error
	onFailure func(error)
	staysPut  bool // it does not follow ASK

	backoff
	uncertain  bool            // some try got no answer, and may have run
	unanswered <-chan struct{} // closed when the try that was left behind has ended
}

func (c *Client) newRetry(ctx context.Context, key string, timeout time.Duration) *retry {
	return c.retryWhile(ctx, c.open, key, timeout)
}

func (c *Client) retryWhile(ctx, lifetime context.Context, key string, timeout time.Duration) *retry {
	c.retries.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	r := &retry{client: c, key: key, ctx: ctx, began: time.Now(), timeout: timeout}
	r.deadline, r.timer = r.began.Add(timeout), time.AfterFunc(timeout, func() { cancel(errTimeUp) })
	detach := context.AfterFunc(lifetime, func() { cancel(ErrClosed) })
	if lifetime.Err() != nil {
		cancel(ErrClosed)
	}
	r.end = func() {
		r.timer.Stop()
		detach()
		cancel(nil)
		c.retries.Add(-1)
	}
	return r
}

// inBackground runs a release or a settlement, which outlives its caller and which Close waits for.
func (c *Client) inBackground(ctx context.Context, key string, limit time.Duration, work func(*retry)) <-chan struct{} {
	r, done := c.retryWhile(ctx, c.alive, key, min(limit, century)), make(chan struct{})
	go func() {
		defer close(done)
		defer r.end()
		work(r)
	}()
	return done
}

// extend lets the timeout count from a later time.
func (r *retry) extend(from time.Time) {
	if deadline := from.Add(r.timeout); deadline.After(r.deadline) {
		r.deadline = deadline
		r.timer.Reset(time.Until(deadline))
	}
}

// run calls try with the key's node until it succeeds, or fails for good.
func (r *retry) run(try func(*node) error) error {
	for r.backoff = (backoff{}); r.ctx.Err() == nil; {
		n, err := r.client.router.find(r.ctx, r.key, r.redirected)
		if err == nil {
			err = try(n)
		}
		if err == nil {
			return nil
		}
		if r.ctx.Err() != nil {
			break
		}
		if remedyFor(err) == giveUp && !r.persists {
			return err
		}
		if r.onFailure != nil {
			r.onFailure(err)
		}
		closesWithin(r.ctx.Done(), r.after(err, r.client.router))
		if r.asking && r.staysPut {
			r.redirected, r.asking = "", false
		}
	}
	return r.err()
}

// err tells why the retry's context has ended.
func (r *retry) err() error {
	switch cause := context.Cause(r.ctx); cause {
	case errTimeUp:
		return unavailable(r.key, r.lastErr)
	case ErrClosed:
		return cause
	}
	return r.ctx.Err()
}

func unavailable(key string, cause error) error {
	return fmt.Errorf("%w for %q: %w", ErrUnavailable, key, cmp.Or(cause, errSilent))
}

// send makes one try. Read the request only if there is no error.
func (r *retry) send(c *connection, try *request) error { return r.start(c, try)() }

func (r *retry) start(c *connection, try *request) (await func() error) {
	done := make(chan struct{})
	try.asking, try.done = r.asking, func(*request) { close(done) }
	c.send(try)
	return func() error {
		select {
		case <-done:
			r.uncertain = r.uncertain || try.uncertain
			return try.err
		case <-r.ctx.Done():
			if c.withdraw(try) {
				r.uncertain, r.unanswered = true, done
			}
			return r.ctx.Err()
		}
	}
}

// fetch sends one command until it is answered.
func (r *retry) fetch(parts ...any) (answered *request, err error) {
	err = r.run(func(n *node) error {
		answered = &request{words: words(parts...)}
		return r.send(n.commands, answered)
	})
	return answered, err
}
