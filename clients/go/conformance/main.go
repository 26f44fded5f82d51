// The driver for the conformance cases. See clients/conformance/README.md for its protocol.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"sync"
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
	case errors.Is(err, expset.ErrNoFeed):
		return "no-feed"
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
	case "hold":
		return t.entered(of.sets.Hold(t.ctx, t.Key, t.Member, t.TTL.duration(), t.options()...))
	case "lock":
		return t.entered(of.sets.Lock(t.ctx, t.Key, t.Member, t.TTL.duration(), t.options()...))
	case "semaphore":
		return t.entered(of.sets.Semaphore(t.ctx, t.Key, t.Slots, t.TTL.duration(), t.options()...))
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
		return nil, of.reservation.Settle(t.ctx, t.Key, t.Amount)
	case "watch":
		v, err := openView(t.ctx, of.sets, t.Key, true, t.options()...)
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
	case "memory":
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc + stats.StackInuse, nil
	}
	return nil, fmt.Errorf("unknown op %q", t.Op)
}

func (t *task) connect() error {
	options := &redis.UniversalOptions{
		Addrs:         []string{fmt.Sprintf("127.0.0.1:%d", t.Port)},
		DB:            t.DB,
		Username:      t.Username,
		Password:      t.Password,
		ReadTimeout:   t.Timeout.duration(),
		IsClusterMode: t.Topology == "cluster",
	}
	if t.Topology == "sentinel" {
		options.MasterName = "expset"
	}
	t.redis = redis.NewUniversalClient(options)
	err := t.redis.Ping(t.ctx).Err()
	t.sets = expset.New(t.redis)
	return err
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
	r, err := sets.Reserve(t.ctx, t.budgets(), t.options()...)
	if err != nil {
		return nil, err
	}
	t.reservation = r
	limits := each(r.Limits, func(u expset.Usage) any {
		return object{"remaining": u.Remaining(), "reset": ms(u.ResetAfter)}
	})
	return object{"allowed": r.Allowed, "retry": ms(r.RetryAfter), "limits": limits, "headers": r.Headers()}, nil
}
