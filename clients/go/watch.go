package expset

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"
)

// Event is the kind of a [Change].
type Event string

// The events of a watch.
const (
	Joined  Event = "joined"
	Updated Event = "updated"
	Left    Event = "left"
	// Resumed follows an error once the watch is right again. It has no member.
	Resumed Event = "resumed"
)

// Change is what a [Watch] reports. One that a new snapshot revealed has no Reason and no At.
type Change struct {
	Event    Event
	Member   string
	Value    string
	HasValue bool   // tells an empty value from none
	Reason   string // why it left: "expired", "removed" or "trimmed"
	At       time.Time
}

// A caller who is this many changes behind gets their net effect.
const maxPending = 10_000

// A Watch is a set's members, and then its changes. It is safe for concurrent use, and each change
// is handed out once.
type Watch struct {
	client *Client
	key    string
	ctx    context.Context // ends when it is closed
	cancel context.CancelFunc
	wake   chan struct{}

	// These belong to the goroutine that keeps it open.
	inbox *inbox
	news  <-chan error

	mu        sync.Mutex
	told      members // as the caller has been told
	pending   []notice
	trouble   error
	announced bool // Changes has been given the trouble
}

// Watch takes a snapshot of a set, and follows its changes until [Watch.Close]. It takes [Timeout].
// The context bounds only this call.
func (c *Client) Watch(ctx context.Context, key string, options ...WatchOption) (*Watch, error) {
	w := &Watch{client: c, key: key, wake: make(chan struct{}, 1)}
	w.ctx, w.cancel = context.WithCancel(c.open)
	if err := w.open(c.newRetry(ctx, key, timeoutOf(c, options, defaultTimeout))); err != nil {
		w.cancel()
		w.unsubscribe()
		return nil, err
	}
	go w.keepOpen()
	return w, nil
}

func (w *Watch) keepOpen() {
	defer w.unsubscribe()
	for {
		select {
		case <-w.ctx.Done():
			return
		case why := <-w.news:
			w.report(why, false)
		}
		r := w.client.newRetry(w.ctx, w.key, century)
		r.persists, r.onFailure = true, func(err error) { w.report(err, r.failures > 0) }
		_ = w.open(r) // It fails only when the watch is closed.
	}
}

// open returns when the watch has had a snapshot.
func (w *Watch) open(r *retry) error {
	defer r.end()
	r.staysPut = true
	return r.run(func(n *node) error { return w.subscribe(r, n) })
}

func (w *Watch) subscribe(r *retry, n *node) error {
	in, err := n.inbox(r.ctx)
	if err != nil {
		return err
	}
	if in != w.inbox {
		w.unsubscribe()
	}
	w.inbox, w.news = in, in.watch(w)
	if err := r.send(n.commands, &request{words: words("EXPSET.WATCH", w.key, in.name)}); err != nil {
		return in.explain(err)
	}
	select {
	case err := <-w.news:
		return err
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

func (w *Watch) unsubscribe() {
	if w.inbox != nil && w.client.open.Err() == nil {
		w.inbox.unwatch(w)
	}
}

// Members returns the first snapshot plus the changes that [Watch.Changes] has handed out, with
// their values, sorted by name.
func (w *Watch) Members() []Entry {
	w.mu.Lock()
	defer w.mu.Unlock()
	list := make([]Entry, 0, len(w.told))
	for _, name := range slices.Sorted(maps.Keys(w.told)) {
		list = append(list, Entry{Name: name, Value: w.told[name].text, HasValue: w.told[name].present})
	}
	return list
}

// Changes yields each change, until ctx ends or the watch is closed.
//
// An error means that the watch cannot follow the set at present. It keeps trying, so the loop may
// go on: it then gets what it missed as ordinary changes, and [Resumed].
func (w *Watch) Changes(ctx context.Context) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		for ctx.Err() == nil && w.ctx.Err() == nil {
			if n, ok := w.take(); ok {
				if !yield(n.change, n.err) {
					return
				}
				continue
			}
			select {
			case <-w.wake:
			case <-w.ctx.Done():
			case <-ctx.Done():
			}
		}
	}
}

// Err returns nil while the watch is following the set, and otherwise the reason why not.
func (w *Watch) Err() error {
	if w.ctx.Err() != nil {
		return ErrClosed
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.trouble
}

// Close ends the watch and any loop over its changes.
func (w *Watch) Close() error {
	w.cancel()
	return nil
}

func (w *Watch) take() (n notice, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.pending) == 0 {
		w.pending = nil
		return n, false
	}
	n, w.pending = w.pending[0], w.pending[1:]
	w.told.apply(n.change)
	return n, true
}

func (w *Watch) push(notices ...notice) {
	w.pending = append(w.pending, notices...)
	offer(w.wake, struct{}{})
}

// record takes the changes that have led to the latest members.
func (w *Watch) record(latest members, changes ...notice) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.push(changes...); len(w.pending) > maxPending+len(w.told)+len(latest) {
		w.pending = append(difference(w.told, latest), notice{change: Change{Event: Resumed}})
	}
}

// start takes the snapshot that opening it has brought, and reports whether that is its first.
func (w *Watch) start(latest members) (first bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if first = w.told == nil; first {
		w.told = maps.Clone(latest)
	} else {
		known := maps.Clone(w.told)
		for _, n := range w.pending {
			known.apply(n.change)
		}
		w.push(difference(known, latest)...)
	}
	if w.announced {
		w.push(notice{change: Change{Event: Resumed}})
	}
	w.trouble, w.announced = nil, false
	return first
}

// report takes the reason why no changes come. A loop is told only if a try or two cannot mend it.
func (w *Watch) report(err error, lasting bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.trouble = err; lasting && !w.announced {
		w.announced = true
		w.push(notice{err: err})
	}
}

type storedValue struct {
	text    string
	present bool
}

type members map[string]storedValue

func (m members) apply(c Change) {
	switch c.Event {
	case Joined, Updated:
		m[c.Member] = storedValue{c.Value, c.HasValue}
	case Left:
		delete(m, c.Member)
	}
}

func membersOf(entries []Entry) members {
	m := make(members, len(entries))
	for _, e := range entries {
		m[e.Name] = storedValue{e.Value, e.HasValue}
	}
	return m
}

type notice struct {
	change Change
	err    error
}

func difference(before, after members) (changes []notice) {
	add := func(event Event, name string, v storedValue) {
		changes = append(changes, notice{change: Change{Event: event, Member: name, Value: v.text, HasValue: v.present}})
	}
	for name, v := range before {
		if _, stays := after[name]; !stays {
			add(Left, name, v)
		}
	}
	for name, v := range after {
		if old, known := before[name]; !known {
			add(Joined, name, v)
		} else if old != v {
			add(Updated, name, v)
		}
	}
	return changes
}
