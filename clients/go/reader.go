package expset

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	blockTime     = 250 * time.Millisecond // bounds how late a new watch's first change comes
	checkInterval = time.Second            // bounds how late a quiet feed's loss is noticed
	retryInterval = 250 * time.Millisecond
	snapshotBatch = 100
	// A read costs the server time for each feed that it names, so many feeds are read less often.
	pausePerFeed = 20 * time.Microsecond
)

// readers has one reader for each place that has a watch.
type readers struct {
	router  *router
	mu      sync.Mutex
	byPlace map[string]*reader
}

// A reader follows all the feeds that one XREAD can name, on one line.
type reader struct {
	*readers
	place, key string // any key in that place, to route by
	stop       context.CancelFunc

	// These are guarded by the mutex of readers.
	watches          int
	arrived, removed []*Watch

	// The rest belongs to its goroutine.
	line                *line
	feeds               map[string]*feed
	stale               map[*Watch]struct{} // they need a new snapshot
	checkDue, repairDue moment
	troubled            bool
}

type feed struct {
	Position // where the next read starts
	byKey    map[string][]*Watch
}

func (rs *readers) add(w *Watch) {
	place := rs.router.place(w.key)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.byPlace[place]
	if r == nil {
		ctx, stop := context.WithCancel(rs.router.ctx)
		r = &reader{readers: rs, place: place, key: w.key, stop: stop, feeds: map[string]*feed{}, stale: map[*Watch]struct{}{}}
		rs.byPlace[place] = r
		go r.run(ctx)
	}
	w.reader, r.arrived = r, append(r.arrived, w)
	r.watches++
}

func (rs *readers) remove(w *Watch) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := w.reader; r != nil {
		close(w.closed)
		w.reader, r.removed = nil, append(r.removed, w)
		if r.watches--; r.watches == 0 {
			delete(rs.byPlace, r.place)
			r.stop()
		}
	}
}

func (r *reader) run(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; {
		r.admit()
		began := now()
		err := r.connect(ctx)
		if err == nil {
			err = r.repair()
		}
		if err == nil {
			err = r.read(ctx)
		}
		if err == nil {
			failures = 0
			continue
		}
		r.router.learnFrom(err)
		r.checkDue, r.repairDue = 0, 0
		// A connection that broke and can be opened again at once is not worth telling of.
		if failures++; failures > 1 || now()-began > maxPatience {
			r.troubled = true
			r.tell(err)
			sleep(ctx, retryInterval)
		}
	}
	if r.line != nil {
		r.line.close()
	}
}

// admit takes over the watches that were opened and closed since the last read.
func (r *reader) admit() {
	r.mu.Lock()
	arrived, removed := r.arrived, r.removed
	r.arrived, r.removed = nil, nil
	r.mu.Unlock()
	for _, w := range arrived {
		r.follow(w)
	}
	for _, w := range removed {
		r.unfollow(w)
		delete(r.stale, w)
	}
}

func (r *reader) connect(ctx context.Context) error {
	n, err := r.router.route(ctx, r.key, redirection{})
	if err != nil {
		return err
	}
	if r.line != nil && (r.line.node != n || r.line.ctx.Err() != nil) {
		r.line.close()
		r.line = nil
	}
	if r.line == nil {
		r.line = n.take()
	}
	return nil
}

// follow starts a watch off from its snapshot. If its feed has been read further, the reader goes
// back, and the other watches skip what they have seen.
func (r *reader) follow(w *Watch) {
	w.seen = parseID(w.from.ID)
	f := r.feeds[w.from.Feed]
	if f != nil && f.Epoch != w.from.Epoch {
		r.abandon(f)
		f = nil
	}
	if f == nil {
		f = &feed{w.from, map[string][]*Watch{}}
		r.feeds[f.Feed] = f
	}
	if parseID(f.ID).after(w.seen) {
		f.ID = w.from.ID
	}
	f.byKey[w.key] = append(f.byKey[w.key], w)
}

func (r *reader) unfollow(w *Watch) {
	f := r.feeds[w.from.Feed]
	if f == nil {
		return
	}
	if f.byKey[w.key] = slices.DeleteFunc(f.byKey[w.key], func(other *Watch) bool { return other == w }); len(f.byKey[w.key]) == 0 {
		delete(f.byKey, w.key)
	}
	if len(f.byKey) == 0 {
		delete(r.feeds, f.Feed)
	}
}

func (r *reader) abandon(f *feed) {
	delete(r.feeds, f.Feed)
	for _, watches := range f.byKey {
		for _, w := range watches {
			r.stale[w], r.repairDue = struct{}{}, 0
		}
	}
}

// tell reports trouble, or its end, to the watches that follow a feed. The stale ones hear only of
// trouble.
func (r *reader) tell(err error) {
	for _, f := range r.feeds {
		for _, watches := range f.byKey {
			for _, w := range watches {
				w.report(err)
			}
		}
	}
	if err != nil {
		for w := range r.stale {
			w.report(err)
		}
	}
}

// repair takes a new snapshot for each stale watch. One that fails alone holds up no other.
func (r *reader) repair() error {
	if len(r.stale) == 0 || now() < r.repairDue {
		return nil
	}
	for batch := range slices.Chunk(slices.Collect(maps.Keys(r.stale)), snapshotBatch) {
		r.line.patience = maxPatience
		snapshots, errs := takeSnapshots(r.line, batch)
		for i, w := range batch {
			if errs[i] != nil {
				if transient(errs[i]) || r.line.ctx.Err() != nil {
					return errs[i]
				}
				w.report(errs[i])
				continue
			}
			delete(r.stale, w)
			w.from = snapshots[i].Position
			w.replace(membersOf(snapshots[i]))
			r.follow(w)
			if !r.troubled {
				w.report(nil)
			}
		}
	}
	r.repairDue = now() + retryInterval + time.Duration(len(r.stale))*time.Millisecond
	return nil
}

// read waits briefly for entries, and hands them out once the server has confirmed that none
// before them is missing.
func (r *reader) read(ctx context.Context) error {
	if len(r.feeds) == 0 {
		sleep(ctx, retryInterval)
		return nil
	}
	names, ids := make([]any, 0, len(r.feeds)), make([]any, 0, len(r.feeds))
	for _, f := range r.feeds {
		names, ids = append(names, f.Feed), append(ids, f.ID)
	}
	r.line.patience = blockTime + maxPatience
	byFeed, readErr := ask(r.line, feedEntries, "XREAD", "COUNT", batchSize, "BLOCK", blockTime.Milliseconds(), "STREAMS", names, ids)
	if errors.Is(readErr, redis.Nil) {
		readErr = nil
	}
	// One feed of the wrong type fails the read for all. The check finds it.
	wrongType := serverSaid(readErr, "WRONGTYPE")
	if readErr != nil && !wrongType {
		return readErr
	}

	checkAll := wrongType || now() >= r.checkDue
	var positions []Position
	for name, f := range r.feeds {
		if checkAll || byFeed[name] != nil {
			positions = append(positions, f.Position)
		}
	}
	if len(positions) == 0 {
		return nil
	}
	intact, err := ask(r.line, listOf(boolean), feedCheckWords(positions))
	if err != nil {
		return err
	}
	behind := false
	for i, p := range positions {
		if f := r.feeds[p.Feed]; i < len(intact) && intact[i] {
			r.deliver(f, byFeed[p.Feed])
			behind = behind || len(byFeed[p.Feed]) == batchSize
		} else {
			r.abandon(f)
			readErr = nil
		}
	}
	if checkAll {
		r.checkDue = now() + checkInterval
	}
	if r.troubled && readErr == nil && !wrongType {
		r.troubled = false
		r.tell(nil)
	}
	if !behind {
		sleep(ctx, time.Duration(len(r.feeds)-1)*pausePerFeed)
	}
	return readErr
}

func (r *reader) deliver(f *feed, entries []feedEntry) {
	for _, e := range entries {
		f.ID = e.id
		id := parseID(e.id)
		for _, w := range slices.Clone(f.byKey[e.key]) {
			switch {
			case !id.after(w.seen):
			case e.reset:
				r.unfollow(w)
				r.stale[w], r.repairDue = struct{}{}, 0
			default:
				w.seen = id
				w.record(e.change)
			}
		}
	}
}
