package expset

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// These are interfaces so that a type which embeds one of go-redis's clients works too.
type (
	singleClient  interface{ Options() *redis.Options }
	clusterClient interface {
		MasterForKey(context.Context, string) (*redis.Client, error)
		ForEachMaster(context.Context, func(context.Context, *redis.Client) error) error
		ReloadState(context.Context)
	}
	ringClient interface {
		GetShardClientForKey(string) (*redis.Client, error)
		GetShardClients() []*redis.Client
	}
)

// The router finds a key's primary, by asking the application's client.
type router struct {
	ctx    context.Context // ends when the Client is closed
	client redis.UniversalClient
	single *node // unless it is a cluster or a ring

	mu    sync.Mutex
	nodes map[string]*node
}

func newRouter(ctx context.Context, client redis.UniversalClient) *router {
	r := &router{ctx: ctx, client: client, nodes: map[string]*node{}}
	if single, ok := client.(singleClient); ok {
		r.single = newNode(ctx, *single.Options())
		if r.single.options.Addr == "FailoverClient" {
			go r.followSentinel()
		}
	}
	return r
}

// A redirection is where a cluster said to send the next attempt. The zero value is none.
type redirection struct {
	address string
	asking  bool
}

func (r *router) route(ctx context.Context, key string, to redirection) (*node, error) {
	if r.single != nil {
		return r.single, nil
	}
	var primary *redis.Client
	var err error
	switch client := r.client.(type) {
	case clusterClient:
		primary, err = client.MasterForKey(ctx, key)
	case ringClient:
		primary, err = client.GetShardClientForKey(key)
	default:
		err = fmt.Errorf("expset: the helpers need one of go-redis's own clients, not %T", client)
	}
	if err != nil {
		return nil, err
	}

	address := to.address
	if address == "" {
		address = primary.Options().Addr
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.nodes[address] == nil {
		options := *primary.Options()
		options.Addr = address
		r.nodes[address] = newNode(r.ctx, options)
	}
	return r.nodes[address], nil
}

// refresh has a cluster client look up the slots again. By itself it does so only when redirected.
func (r *router) refresh() {
	if cluster, ok := r.client.(clusterClient); ok {
		cluster.ReloadState(r.ctx)
	}
}

// learnFrom takes note of a failed attempt, and returns where the next one should go.
func (r *router) learnFrom(err error) redirection {
	if r.single != nil || !transient(err) {
		return redirection{}
	}
	if address, asking := redis.IsAskError(err); asking {
		return redirection{address, true}
	}
	r.refresh()
	address, _ := redis.IsMovedError(err)
	return redirection{address: address}
}

// place is the same for keys that one command may name together.
func (r *router) place(key string) string {
	switch client := r.client.(type) {
	case clusterClient:
		return strconv.Itoa(slot(key))
	case ringClient:
		if shard, err := client.GetShardClientForKey(key); err == nil {
			return shard.Options().Addr
		}
	}
	return ""
}

// slot is the CRC16 of the key's hash tag, which go-redis keeps to itself.
func slot(key string) int {
	if _, rest, opened := strings.Cut(key, "{"); opened {
		if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
			key = tag
		}
	}
	var crc uint16
	for _, b := range []byte(key) {
		crc ^= uint16(b) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
	}
	return int(crc % 16384)
}

func (r *router) primaries(ctx context.Context) (all []redis.UniversalClient, err error) {
	var mu sync.Mutex
	add := func(_ context.Context, primary *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		all = append(all, primary)
		return nil
	}
	switch client := r.client.(type) {
	case clusterClient:
		err = client.ForEachMaster(ctx, add)
	case ringClient:
		for _, shard := range client.GetShardClients() {
			all = append(all, shard)
		}
	default:
		all = append(all, client)
	}
	return all, err
}

// followSentinel moves the lines after a failover. The old primary can go on accepting writes for
// many seconds, and go-redis then closes only its own connections. So a PING through it has to
// dial, and that is the sign to see where a new connection leads.
func (r *router) followSentinel() {
	var dials uint32
	for sleep(r.ctx, 250*time.Millisecond) {
		if !r.single.inUse() {
			continue
		}
		if errors.Is(r.client.Ping(r.ctx).Err(), redis.ErrClosed) {
			return
		}
		if now := r.client.PoolStats().Misses; now != dials {
			options := &r.single.options
			if conn, err := options.Dialer(r.ctx, options.Network, options.Addr); err == nil {
				r.single.closeUnlessAt(conn.RemoteAddr().String())
				_ = conn.Close()
				dials = now
			}
		}
	}
}
