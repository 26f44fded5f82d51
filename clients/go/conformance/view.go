package main

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"expset"
)

// A view collects a watch's changes.
type view struct {
	watch *expset.Watch

	mu     sync.Mutex
	count  int
	events [][3]any
	delays []int64
}

func openView(ctx context.Context, sets *expset.Client, key string, keepEvents bool, options ...expset.WatchOption) (*view, error) {
	watch, err := sets.Watch(ctx, key, options...)
	if err != nil {
		return nil, err
	}
	v := &view{watch: watch, events: [][3]any{}}
	go func() {
		for change, err := range watch.Changes(ctx) {
			if err != nil || change.Event == expset.Resumed {
				continue
			}
			v.mu.Lock()
			if stamp, timed := strings.CutPrefix(change.Value, "@"); timed && change.Event != expset.Left {
				sent, _ := strconv.ParseInt(stamp, 10, 64)
				v.delays = append(v.delays, time.Now().UnixMicro()-sent)
			}
			if v.count++; keepEvents {
				v.events = append(v.events, [3]any{change.Event, change.Member, orNull(change.Value, change.HasValue)})
			}
			v.mu.Unlock()
		}
	}()
	return v, nil
}

func (v *view) describe() object {
	v.mu.Lock()
	defer v.mu.Unlock()
	return object{"members": values(v.watch.Members()), "events": v.events, "trouble": describe(v.watch.Err())}
}
