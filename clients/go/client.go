// Package expset is a client for the expset Redis module, which gives each member of a set its own
// lifetime. It works on top of a go-redis client.
//
// A [Client] has a method for each command, and five helpers: [Client.Hold], [Client.Lock],
// [Client.Semaphore], [Client.Reserve] and [Client.Watch].
package expset

import (
	"cmp"
	"context"
	"fmt"
	"go/version"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	oldestLibrary  = "9.17.2" // as in go.mod
	defaultTimeout = 10 * time.Second
	reserveTimeout = 5 * time.Second
)

// Client is safe for concurrent use. Make one for each go-redis client, and share it.
type Client struct {
	Commands
	timeout  time.Duration // 0 for the defaults
	observer observer
	router   *router
	renewer  *renewer
	outages  sync.Map // the error for each *node that a Reserve could not reach

	// Calls end with open. Their clean-up, and the connections, last until alive ends.
	open, alive          context.Context
	endCalls, disconnect context.CancelCauseFunc
	retries              atomic.Int64 // how many are under way
}

// New wraps a client for one server, Sentinel, a cluster or a ring. Commands go through that
// client. The helpers open connections of their own with its settings, when first needed.
// It takes [Timeout] and [Observer].
//
// It panics if a replace directive has put in a go-redis that is too old.
func New(client redis.UniversalClient, options ...ClientOption) *Client {
	if err := checkLibrary(redis.Version()); err != nil {
		panic(err)
	}
	c := &Client{timeout: setting[time.Duration](options, "TIMEOUT"), observer: setting[observer](options, "OBSERVER")}
	c.alive, c.disconnect = context.WithCancelCause(context.Background())
	c.open, c.endCalls = context.WithCancelCause(c.alive)
	c.Commands = Commands{target: client, client: c}
	c.router = newRouter(c.alive, client, c.observer)
	c.renewer = newRenewer(c)
	return c
}

func checkLibrary(found string) error {
	if version.Compare("go"+found, "go"+oldestLibrary) < 0 {
		return fmt.Errorf("expset: go-redis %s is too old: %s or later is needed", found, oldestLibrary)
	}
	return nil
}

func timeoutOf[O any](c *Client, options []O, usual time.Duration) time.Duration {
	return cmp.Or(setting[time.Duration](options, "TIMEOUT"), c.timeout, usual)
}

// Close releases the holds that remain, ends the waits and watches, and closes the helpers'
// connections, within the [Timeout]. It leaves the go-redis client open.
func (c *Client) Close() error {
	limit := time.Now().Add(cmp.Or(c.timeout, defaultTimeout))
	c.endCalls(ErrClosed)
	for _, hold := range c.renewer.holds() {
		hold.leave()
	}
	for c.retries.Load() > 0 && time.Now().Before(limit) {
		time.Sleep(time.Millisecond)
	}
	c.disconnect(ErrClosed)
	return nil
}
