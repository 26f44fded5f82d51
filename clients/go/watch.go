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

// A Watch is a set's members, and then its changes. It is safe for concurrent use, and each change
// is handed out once.
type Watch struct {
	key, namedFeed string
	readers        *readers
	reader         *reader
	closed         chan struct{}
	wake           chan struct{}

	// These belong to the reader's goroutine.
	from Position // of its last snapshot
	seen streamID // of the last entry that it has

	mu      sync.Mutex
	latest  members // as the server last told
	told    members // as the caller has been told
	pending []notice
	trouble error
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

func membersOf(s Snapshot) members {
	m := make(members, len(s.Members))
	for _, e := range s.Members {
		m[e.Name] = storedValue{e.Value, e.HasValue}
	}
	return m
}

type notice struct {
	change Change
	err    error
}

// A caller who is this many changes behind gets their net effect.
const maxPending = 10_000

// Watch takes a snapshot of a set, and follows its feed until [Watch.Close]. The key needs a FEED
// rule on the server. It takes [Feed]. The context bounds only this call.
func (c *Client) Watch(ctx context.Context, key string, options ...Option) (*Watch, error) {
	if err := checkOptions("Watch", options, "FEED"); err != nil {
		return nil, err
	}
	w := &Watch{key: key, readers: c.readers, closed: make(chan struct{}), wake: make(chan struct{}, 1)}
	w.namedFeed, _ = setting[string](options, "FEED")
	first, err := cancellable(ctx, func() (first Snapshot, err error) {
		err = c.router.trip(key, Forever).retry(ctx, func(l *line) error {
			snapshots, errs := takeSnapshots(l, []*Watch{w})
			first = snapshots[0]
			return errs[0]
		})
		return first, err
	}, nil)
	if err != nil {
		return nil, err
	}
	w.from, w.latest = first.Position, membersOf(first)
	w.told = maps.Clone(w.latest)
	c.readers.add(w)
	return w, nil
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
		for ctx.Err() == nil && !w.isClosed() {
			if n, ok := w.take(); ok {
				if !yield(n.change, n.err) {
					return
				}
				continue
			}
			select {
			case <-w.wake:
			case <-w.closed:
			case <-w.readers.router.ctx.Done():
			case <-ctx.Done():
			}
		}
	}
}

// Err returns nil while the watch is following the set, and otherwise the reason why not.
func (w *Watch) Err() error {
	if w.isClosed() {
		return ErrClosed
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.trouble
}

// Close ends the watch and any loop over its changes.
func (w *Watch) Close() error {
	w.readers.remove(w)
	return nil
}

func (w *Watch) isClosed() bool {
	select {
	case <-w.closed:
		return true
	default:
		return w.readers.router.ctx.Err() != nil
	}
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
	if len(w.pending) > maxPending+len(w.told)+len(w.latest) {
		last := notice{change: Change{Event: Resumed}}
		if w.trouble != nil {
			last = notice{err: w.trouble}
		}
		w.pending = append(difference(w.told, w.latest), last)
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// record takes a change from the feed. Native writes are not in the feed, so it can contradict
// what is known.
func (w *Watch) record(c Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, known := w.latest[c.Member]
	switch {
	case c.Event == Left && !known:
		return
	case c.Event != Left && known:
		c.Event = Updated
	case c.Event != Left:
		c.Event = Joined
	}
	w.latest.apply(c)
	w.push(notice{change: c})
}

// replace takes a new snapshot's members.
func (w *Watch) replace(current members) {
	w.mu.Lock()
	defer w.mu.Unlock()
	changes := difference(w.latest, current)
	w.latest = current
	w.push(changes...)
}

// report tells of trouble, or with nil of its end.
func (w *Watch) report(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.trouble
	w.trouble = err
	if before == nil && err != nil {
		w.push(notice{err: err})
	} else if before != nil && err == nil {
		w.push(notice{change: Change{Event: Resumed}})
	}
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
