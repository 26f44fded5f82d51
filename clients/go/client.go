// Package expset is a client for the expset Redis module, which gives each member of a set its own
// lifetime. It works on top of a go-redis client.
//
// A [Client] has a method for each command, and five helpers: [Client.Hold], [Client.Lock],
// [Client.Semaphore], [Client.Reserve] and [Client.Watch].
package expset

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Client is safe for concurrent use. Make one for each go-redis client, and share it.
type Client struct {
	Commands
	router    *router
	heartbeat *heartbeat
	readers   *readers
	stop      context.CancelFunc
}

// New wraps a client for one server, Sentinel, a cluster or a ring. Commands go through that
// client. The helpers open connections of their own with its settings, when first needed.
func New(client redis.UniversalClient) *Client {
	ctx, stop := context.WithCancel(context.Background())
	router := newRouter(ctx, client)
	return &Client{
		Commands:  Commands{target: client, router: router},
		router:    router,
		heartbeat: newHeartbeat(router),
		readers:   &readers{router: router, byPlace: map[string]*reader{}},
		stop:      stop,
	}
}

// Close releases the holds that remain, ends the watches and closes the helpers' connections, in
// at most five seconds. It leaves the go-redis client open.
func (c *Client) Close() error {
	limit := time.AfterFunc(leavingTime, c.stop)
	defer limit.Stop()
	defer c.stop()

	var releases sync.WaitGroup
	for _, hold := range c.heartbeat.close() {
		releases.Add(1)
		go func() {
			defer releases.Done()
			_ = hold.Release() // Its owner gets the same result.
		}()
	}
	releases.Wait()
	return nil
}
