package main

import (
	"errors"
	"strconv"

	"github.com/redis/go-redis/v9"

	"expset"
)

func (r request) room(i int) string { return r.Prefix + strconv.Itoa(i%r.Rooms) }
func user(i int) string             { return "u" + strconv.Itoa(i) }

func inParallel(count int, step func(int) error) (all error) {
	const workers = 32
	results := make(chan error)
	for first := range workers {
		go func() {
			var err error
			for i := first; i < count && err == nil; i += workers {
				err = step(i)
			}
			results <- err
		}()
	}
	for range workers {
		all = errors.Join(all, <-results)
	}
	return all
}

func (t *task) holdAll(sets *expset.Client) error {
	t.holds = make([]*expset.Hold, *t.Count)
	return inParallel(len(t.holds), func(i int) (err error) {
		t.holds[i], err = sets.Hold(t.ctx, t.room(i), user(i), t.TTL.duration())
		return err
	})
}

func (t *task) watchAll(sets *expset.Client) error {
	t.views = make([]*view, t.Rooms)
	return inParallel(t.Rooms, func(i int) (err error) {
		t.views[i], err = openView(t.ctx, sets, t.room(i), false)
		return err
	})
}

func (t *task) startWaiters(sets *expset.Client) {
	for i := range int(*t.Count) {
		go func() {
			lock, err := sets.Lock(t.ctx, t.room(i), "job", t.TTL.duration(), expset.Wait(expset.Forever))
			if err == nil {
				err = lock.Release()
			}
			if err == nil {
				t.grants.Add(1)
			} else {
				t.failures.Add(1)
			}
		}()
	}
}

func (t *task) takeDelays() []int64 {
	all := []int64{}
	for _, v := range t.views {
		v.mu.Lock()
		all, v.delays = append(all, v.delays...), nil
		v.mu.Unlock()
	}
	return all
}

func (t *task) tally() object {
	if t.Op == "waiters" {
		return object{"granted": t.grants.Load(), "failed": t.failures.Load()}
	}
	var lost, events, members, troubled int
	for _, hold := range t.holds {
		if !hold.Held() {
			lost++
		}
	}
	if t.views == nil {
		return object{"lost": lost}
	}
	for _, v := range t.views {
		v.mu.Lock()
		events += v.count
		v.mu.Unlock()
		members += len(v.watch.Members())
		if v.watch.Err() != nil {
			troubled++
		}
	}
	return object{"events": events, "members": members, "troubled": troubled}
}

func (t *task) renewByHand(client redis.UniversalClient) (renewed int, err error) {
	const batch = 1000
	count, seconds := int(*t.Count), t.TTL.duration().Seconds()
	for first := 0; first < count; first += batch {
		pipe := client.Pipeline()
		for i := first; i < min(first+batch, count); i++ {
			pipe.Do(t.ctx, "EXPSET.ADD", t.room(i), user(i), seconds, "XX", "HOLDER", *t.Holder)
		}
		cmds, err := pipe.Exec(t.ctx)
		if err != nil {
			return 0, err
		}
		for _, cmd := range cmds {
			if cmd.(*redis.Cmd).Val() == int64(1) {
				renewed++
			}
		}
	}
	return renewed, nil
}
