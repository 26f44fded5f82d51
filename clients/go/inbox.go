package expset

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"
)

const (
	receiveTime   = 2 * time.Second
	inboxPatience = 5 * time.Second
)

// An inbox is one of the server's inboxes, from its opening to its end. Its loop hands messages to
// the waits and the watches. When it ends, each of them asks the router for another.
type inbox struct {
	node   *node
	name   string
	opened chan struct{}
	ctx    context.Context // its cause is why it ended
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	waits   map[waitName][]chan Message
	watches map[string]*watchedSet
	used    time.Time
}

// A watchedSet is the one copy of a set that all its watches share.
type watchedSet struct {
	members members
	watches map[*Watch]*subscriber
}

type subscriber struct {
	follows bool       // it has had a snapshot
	news    chan error // nil at that snapshot, and then why it has ended
}

// inbox returns the node's inbox, once it is open.
func (n *node) inbox(ctx context.Context) (*inbox, error) {
	n.mu.Lock()
	in := n.current
	if in == nil || in.ctx.Err() != nil {
		in = &inbox{
			node: n, opened: make(chan struct{}), used: time.Now(),
			waits: map[waitName][]chan Message{}, watches: map[string]*watchedSet{},
		}
		in.ctx, in.cancel = context.WithCancelCause(context.Background())
		n.current = in
		go func() { in.end(in.run()) }()
	}
	n.mu.Unlock()
	select {
	case <-in.opened:
		return in, nil
	case <-in.ctx.Done():
		return nil, context.Cause(in.ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (in *inbox) run() error {
	replies := make(chan *request, 1)
	call := func(words ...any) *request {
		in.node.receiving.send(&request{words: words, done: func(r *request) { replies <- r }})
		return <-replies
	}
	r := call("EXPSET.INBOX")
	if r.err != nil {
		return r.err
	}
	in.name, _ = r.reply.(string)
	close(in.opened)
	for checked := time.Now(); in.ctx.Err() == nil; {
		r = call("EXPSET.RECEIVE", in.name, "WAIT", seconds(receiveTime))
		messages, err := replyAs(r, listOf(message))
		if err != nil {
			return err
		}
		for _, m := range messages {
			for range in.deliver(m) {
				in.node.router.observer.tell(Observation{Kind: "snapshot", Helper: "watch", Key: m.Key})
			}
		}
		if time.Since(checked) > time.Second {
			if checked, err = time.Now(), in.check(); err != nil {
				return err
			}
		}
	}
	return nil
}

// check finds the reasons to end an inbox of which the server knows nothing.
func (in *inbox) check() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.waits)+len(in.watches) > 0 {
		in.used = time.Now()
	} else if time.Since(in.used) > idleTime {
		return errIdle
	}
	if router := in.node.router; router.remaps {
		moved := func(key string) bool { n, _ := router.node(key, ""); return n != in.node }
		for key := range in.watches {
			if moved(key) {
				return errMoved
			}
		}
		for name := range in.waits {
			if moved(name.key) {
				return errMoved
			}
		}
	}
	return nil
}

func (in *inbox) end(why error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.ctx.Err() != nil {
		return
	}
	in.node.receiving.drop(why)
	in.cancel(why)
	if len(in.waits)+len(in.watches) > 0 && in.node.router.ctx.Err() == nil {
		slog.Warn("expset: an inbox has ended, so its waits and watches start again", "node", in.node.address, "error", why)
	}
	for key := range in.watches {
		in.endWatches(key, why)
	}
}

// explain takes the error of a command that named the inbox. For NOINBOX, it returns why it ended.
func (in *inbox) explain(err error) error {
	if errorCode(err) != "NOINBOX" {
		return err
	}
	in.end(err)
	return context.Cause(in.ctx)
}

// deliver returns how many watches had a snapshot after their first.
func (in *inbox) deliver(m Message) (snapshots int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch set := in.watches[m.Key]; {
	case m.Kind == "acquire" || m.Kind == "mallow":
		for _, wait := range in.waits[waitName{m.Key, m.Member, m.Holder, m.ID}] {
			offer(wait, m)
		}
	case set == nil:
	case m.Kind == "ended":
		in.endWatches(m.Key, m.Err)
	case m.Kind == "snapshot":
		before := set.members
		set.members = membersOf(m.Members)
		changes := sync.OnceValue(func() []notice { return difference(before, set.members) })
		for w, s := range set.watches {
			if s.follows {
				w.record(set.members, changes()...)
				snapshots++
				continue
			}
			if !w.start(set.members) {
				snapshots++
			}
			s.follows = true
			s.news <- nil
		}
	case m.Event != "" && set.members != nil:
		set.members.apply(m.Change)
		for w, s := range set.watches {
			if s.follows {
				w.record(set.members, notice{change: m.Change})
			}
		}
	}
	return snapshots
}

func (in *inbox) endWatches(key string, why error) {
	for _, s := range in.watches[key].watches {
		s.news <- why
	}
	delete(in.watches, key)
}

// expect has a wait's outcome sent to a channel, until forget is called.
func (in *inbox) expect(name waitName, wait chan Message) (forget func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.waits[name], in.used = append(in.waits[name], wait), time.Now()
	return func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.waits[name] = slices.DeleteFunc(in.waits[name], func(other chan Message) bool { return other == wait })
		if len(in.waits[name]) == 0 {
			delete(in.waits, name)
		}
	}
}

// watch hands a key's messages to w, from its next snapshot on.
func (in *inbox) watch(w *Watch) (news <-chan error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.watches[w.key] == nil {
		in.watches[w.key] = &watchedSet{watches: map[*Watch]*subscriber{}}
	}
	s := &subscriber{news: make(chan error, 2)}
	in.watches[w.key].watches[w], in.used = s, time.Now()
	if in.ctx.Err() != nil {
		in.endWatches(w.key, context.Cause(in.ctx))
	}
	return s.news
}

func (in *inbox) unwatch(w *Watch) {
	in.mu.Lock()
	defer in.mu.Unlock()
	set := in.watches[w.key]
	if set == nil {
		return
	}
	if delete(set.watches, w); len(set.watches) == 0 {
		delete(in.watches, w.key)
		// It is never resent, and a late copy must find no inbox: it could cancel a newer watch.
		in.node.commands.send(&request{words: words("EXPSET.UNWATCH", w.key, in.name), done: func(r *request) {
			if r.err != nil && serverText(r.err) == "" {
				in.end(r.err)
			}
		}})
	}
}
