// The driver for the conformance cases. See clients/conformance/README.md for its protocol.
package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"expset"
)

type object = map[string]any

// A task is one request, and then the thing that it made.
type task struct {
	request
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
	failed bool

	redis       redis.UniversalClient
	sets        *expset.Client
	holds       []*expset.Hold
	views       []*view
	reservation *expset.Reservation

	grants, failures atomic.Int64
	mu               sync.Mutex
	observed         []object
}

func main() {
	tasks := map[int]*task{}
	var writing sync.Mutex
	out := json.NewEncoder(os.Stdout)
	for in := json.NewDecoder(bufio.NewReader(os.Stdin)); in.More(); {
		t := &task{done: make(chan struct{})}
		if err := in.Decode(&t.request); err != nil {
			log.Fatal(err)
		}
		t.ctx, t.cancel = context.WithCancel(context.Background())
		of := tasks[t.Of]
		tasks[t.ID] = t
		go func() {
			result, err := t.run(of)
			t.failed = err != nil
			close(t.done)
			reply := object{"id": t.ID, "ok": result}
			if err != nil {
				reply = object{"id": t.ID, "error": kind(err), "message": err.Error()}
			}
			writing.Lock()
			defer writing.Unlock()
			if err := out.Encode(reply); err != nil {
				log.Fatal(err)
			}
		}()
	}
}

func kind(err error) string {
	switch {
	case errors.Is(err, expset.ErrLost):
		return "lost"
	case errors.Is(err, expset.ErrRefused):
		return "refused"
	case errors.Is(err, context.Canceled):
		return "cancelled"
	case errors.Is(err, expset.ErrUnavailable):
		return "unavailable"
	case errors.Is(err, expset.ErrNotReplicated):
		return "replicas"
	case errors.Is(err, expset.ErrNoModule):
		return "no-module"
	}
	return "other"
}

func (t *task) run(of *task) (any, error) {
	if t.Op == "cancel" {
		of.cancel()
	}
	if of != nil {
		if <-of.done; of.failed && t.Op != "cancel" && of.sets == nil {
			return nil, fmt.Errorf("request %d made nothing", of.ID)
		}
	}
	switch t.Op {
	case "connect":
		return nil, t.connect()
	case "command":
		return t.command(t.ctx, of.sets)
	case "close":
		if of.sets == nil {
			return nil, of.views[0].watch.Close()
		}
		return nil, errors.Join(of.sets.Close(), of.redis.Close())
	case "observed":
		of.mu.Lock()
		defer of.mu.Unlock()
		return append([]object{}, of.observed...), nil
	case "hold":
		return t.entered(of.sets.Hold(t.ctx, t.Key, t.Member, t.TTL.duration(), options[expset.HoldOption](t.request)...))
	case "lock":
		given := options[expset.LockOption](t.request)
		if t.Try {
			return t.tried(of.sets.TryLock(t.ctx, t.Key, t.Member, t.TTL.duration(), given...))
		}
		return t.entered(of.sets.Lock(t.ctx, t.Key, t.Member, t.TTL.duration(), given...))
	case "semaphore":
		given := options[expset.SemaphoreOption](t.request)
		if t.Try {
			return t.tried(of.sets.TrySemaphore(t.ctx, t.Key, t.Slots, t.TTL.duration(), given...))
		}
		return t.entered(of.sets.Semaphore(t.ctx, t.Key, t.Slots, t.TTL.duration(), given...))
	case "cancel":
		for _, hold := range of.holds {
			_ = hold.Release()
		}
		return nil, nil
	case "held", "lost", "spin", "set", "leave":
		return t.inBlock(of.holds[0])
	case "reserve":
		return t.reserve(of.sets)
	case "settle":
		if t.Amounts == nil {
			t.Amounts = map[string]int64{t.Key: t.Amount}
		}
		return of.reservation.SettleAll(t.ctx, t.Amounts)
	case "watch":
		v, err := openView(t.ctx, of.sets, t.Key, true, options[expset.WatchOption](t.request)...)
		t.views = []*view{v}
		return nil, err
	case "view":
		return of.views[0].describe(), nil
	case "holds":
		return nil, t.holdAll(of.sets)
	case "watches":
		return nil, t.watchAll(of.sets)
	case "tally":
		return of.tally(), nil
	case "renew":
		return t.renewByHand(of.redis)
	case "waiters":
		t.startWaiters(of.sets)
		return nil, nil
	case "delays":
		return of.takeDelays(), nil
	}
	return nil, fmt.Errorf("unknown op %q", t.Op)
}

func (t *task) connect() error {
	options := &redis.UniversalOptions{
		Addrs:            []string{fmt.Sprintf("127.0.0.1:%d", t.Port)},
		DB:               t.DB,
		Username:         t.Username,
		Password:         t.Password,
		SentinelPassword: t.SentinelPassword,
		ReadTimeout:      t.Timeout.duration(),
		IsClusterMode:    t.Topology == "cluster",
	}
	if t.Topology == "sentinel" {
		options.MasterName = "expset"
	}
	if t.CA != "" {
		pem, err := os.ReadFile(t.CA)
		if err != nil {
			return err
		}
		options.TLSConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		options.TLSConfig.RootCAs.AppendCertsFromPEM(pem)
	}
	var observer expset.ClientOption
	if t.Observe {
		observer = expset.Observer(t.observe)
	}
	t.redis = redis.NewUniversalClient(options)
	t.sets = expset.New(t.redis, expset.Timeout(t.DefaultTimeout.duration()), observer)
	return t.redis.Ping(t.ctx).Err()
}

func (t *task) observe(o expset.Observation) {
	seen := object{
		"kind": o.Kind, "helper": unlessZero(o.Helper), "key": unlessZero(o.Key), "member": unlessZero(o.Member),
		"waited": orNull(ms(o.Waited), o.Waited != 0), "node": unlessZero(o.Node), "error": describe(o.Err),
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.observed = append(t.observed, seen)
}

func describe(err error) any {
	if err == nil {
		return nil
	}
	return err.Error()
}

func (t *task) tried(hold *expset.Hold, ok bool, err error) (any, error) {
	if !ok {
		return nil, err
	}
	return t.entered(hold, err)
}

func (t *task) entered(hold *expset.Hold, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	t.holds = []*expset.Hold{hold}
	return object{"held": hold.Held(), "token": hold.Token()}, nil
}

func (t *task) inBlock(hold *expset.Hold) (any, error) {
	switch t.Op {
	case "lost":
		<-hold.Context().Done()
		if !errors.Is(context.Cause(hold.Context()), expset.ErrLost) {
			<-t.ctx.Done()
		}
		return nil, nil
	case "spin":
		for end := time.Now().Add(t.For.duration()); hold.Context().Err() == nil && time.Now().Before(end); {
			time.Sleep(time.Millisecond)
		}
	case "set":
		return nil, hold.SetValue(t.ctx, *t.Value)
	case "leave":
		if err := hold.Release(); !t.Fail {
			return nil, err
		}
		return nil, nil
	}
	return hold.Held(), nil
}

func (t *task) reserve(sets *expset.Client) (any, error) {
	r, err := sets.Reserve(t.ctx, t.budgets(), options[expset.ReserveOption](t.request)...)
	if err != nil {
		return nil, err
	}
	t.reservation = r
	limits := each(r.Limits, func(u expset.Usage) any {
		return object{"remaining": u.Remaining(), "reset": ms(u.ResetAfter)}
	})
	return object{"allowed": r.Allowed, "checked": r.Checked, "retry": ms(r.RetryAfter), "limits": limits, "headers": r.Headers()}, nil
}
