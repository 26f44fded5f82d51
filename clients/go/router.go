package expset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// These are interfaces so that a type which embeds one of go-redis's clients works too.
type (
	singleClient  interface{ Options() *redis.Options }
	clusterClient interface {
		Options() *redis.ClusterOptions
		MasterForKey(context.Context, string) (*redis.Client, error)
		ForEachMaster(context.Context, func(context.Context, *redis.Client) error) error
		ReloadState(context.Context)
	}
	ringClient interface {
		GetShardClientForKey(string) (*redis.Client, error)
		GetShardClients() []*redis.Client
	}
)

var errMoved = errors.New("the keys are now on another server")

// The router finds the node that has a key, by asking the application's client.
type router struct {
	ctx      context.Context // the connections last as long
	client   redis.UniversalClient
	observer observer
	patience patience
	single   *node       // unless it is a cluster or a ring
	remaps   bool        // keys can move without the servers knowing, as in a ring
	ready    atomic.Bool // the client has answered once, so that it now does without blocking
	nodes    sync.Map    // by address
}

// A node is one server, or under Sentinel whichever is the primary.
type node struct {
	router                        *router
	address                       string
	settings                      *redis.Options
	commands, receiving, counting *connection

	mu      sync.Mutex
	current *inbox
}

func newRouter(ctx context.Context, client redis.UniversalClient, observer observer) *router {
	r := &router{ctx: ctx, client: client, observer: observer, remaps: true}
	switch client := client.(type) {
	case singleClient:
		r.single, r.remaps = r.nodeAt(client.Options().Addr, client.Options()), false
		r.ready.Store(true)
		if r.single.address == "FailoverClient" {
			go r.followSentinel()
		}
	case clusterClient:
		r.remaps = client.Options().ClusterSlots != nil
	}
	return r
}

func (r *router) nodeAt(address string, settings *redis.Options) *node {
	known, found := r.nodes.Load(address)
	if !found {
		n := &node{router: r, address: address, settings: settings}
		n.commands = newConnection(n, r.patience.shortest)
		n.receiving = newConnection(n, func() time.Duration { return inboxPatience })
		n.counting = newConnection(n, func() time.Duration { return r.patience.shortest() + 2*replicasTurn })
		known, _ = r.nodes.LoadOrStore(address, n)
	}
	return known.(*node)
}

// find is node, for a caller who may be the first, for whom a cluster client loads its slots.
func (r *router) find(ctx context.Context, key, redirected string) (*node, error) {
	if r.ready.Load() {
		return r.node(key, redirected)
	}
	return unlessDone(ctx, func() (*node, error) { return r.node(key, redirected) }, func(*node) {})
}

// node returns the key's node, or the one at the address that a redirection has named.
func (r *router) node(key, redirected string) (*node, error) {
	if r.single != nil {
		return r.single, nil
	}
	var primary *redis.Client
	var err error
	switch client := r.client.(type) {
	case clusterClient:
		primary, err = client.MasterForKey(r.ctx, key)
	case ringClient:
		primary, err = client.GetShardClientForKey(key)
	default:
		err = fmt.Errorf("expset: %w: the helpers need one of go-redis's own clients, not %T", errors.ErrUnsupported, client)
	}
	if err != nil {
		return nil, err
	}
	r.ready.Store(true)
	return r.nodeAt(cmp.Or(redirected, primary.Options().Addr), primary.Options()), nil
}

// refresh has a cluster client load its slots again, in the background.
func (r *router) refresh() {
	if cluster, ok := r.client.(clusterClient); ok {
		cluster.ReloadState(r.ctx)
	}
}

// slot is the same for keys that one command may name together. go-redis keeps slot numbers to
// itself, so this is the part of the key that is hashed.
func (r *router) slot(key string) string {
	if r.single != nil {
		return ""
	}
	_, rest, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
		return tag
	}
	return key
}

func (r *router) primaries(ctx context.Context) (all []redis.UniversalClient, err error) {
	switch client := r.client.(type) {
	case clusterClient:
		var mu sync.Mutex
		err = client.ForEachMaster(ctx, func(_ context.Context, primary *redis.Client) error {
			mu.Lock()
			defer mu.Unlock()
			all = append(all, primary)
			return nil
		})
	case ringClient:
		for _, shard := range client.GetShardClients() {
			all = append(all, shard)
		}
	default:
		all = append(all, client)
	}
	return all, err
}

// followSentinel closes the sockets to a primary that has been replaced, which can go on accepting
// writes for many seconds. go-redis does not tell the new address, but it closes its own sockets.
// So a PING then needs a new one, and that is the sign to see where its dialer leads.
func (r *router) followSentinel() {
	n, renewed := r.single, func() uint32 { stats := r.client.PoolStats(); return stats.Misses + stats.StaleConns }
	for seen := renewed(); !closesWithin(r.ctx.Done(), time.Second); {
		if n.commands.socket.Load() == nil && n.receiving.socket.Load() == nil {
			continue
		}
		if errors.Is(r.client.Ping(r.ctx).Err(), redis.ErrClosed) {
			return
		}
		latest := renewed()
		if latest == seen {
			continue
		}
		if probe, err := dial(r.ctx, n.settings, n.address); err == nil {
			for _, c := range []*connection{n.commands, n.receiving, n.counting} {
				if s := c.socket.Load(); s != nil && s.RemoteAddr().String() != probe.RemoteAddr().String() {
					s.close(errMoved)
				}
			}
			seen, _ = latest, probe.Close()
		}
	}
}
