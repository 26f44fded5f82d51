package main

import (
	"context"
	"sync"

	"expset"
)

// A view collects a watch's changes.
type view struct {
	watch *expset.Watch

	mu     sync.Mutex
	count  int
	events [][3]any
}

func openView(ctx context.Context, sets *expset.Client, key string, keepEvents bool, options ...expset.Option) (*view, error) {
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
	var trouble any
	if err := v.watch.Err(); err != nil {
		trouble = err.Error()
	}
	return object{"members": values(v.watch.Members()), "events": v.events, "trouble": trouble}
}
