package expset

import (
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const batchSize = 1000

// The heartbeat renews all of a Client's holds, with one line to each primary.
//
// A hold is due a third of a ttl after its last confirmed write. It then joins its primary's lane,
// whose sender takes a batch at a time. Until a reply comes, it is due again every sixth of a ttl.
// If it finds the lane stuck for that long, another sender takes over on another line. The first
// one goes on listening, so a silent connection and a slow one are both survived.
type heartbeat struct {
	router *router

	mu       sync.Mutex
	calendar calendar
	lanes    map[*node]*lane
	closed   bool
}

type lane struct {
	node    *node
	waiting []*Hold
	line    *line  // kept between batches
	sender  int    // the number of the sender in charge
	busy    bool   // that sender is at work
	since   moment // when it began its batch
}

// renewing is the heartbeat's record of a hold.
type renewing struct {
	slot     *timeSlot
	index    int   // in that slot
	lane     *lane // the one in which it waits
	next     redirection
	inFlight int
	quiet    chan struct{}
}

// whenQuiet returns a channel that is closed once none of the hold's writes awaits a reply.
func (r *renewing) whenQuiet() <-chan struct{} {
	quiet := make(chan struct{})
	if r.inFlight == 0 {
		close(quiet)
	} else {
		r.quiet = quiet
	}
	return quiet
}

func (r *renewing) landed() {
	if r.inFlight--; r.inFlight == 0 && r.quiet != nil {
		close(r.quiet)
		r.quiet = nil
	}
}

func newHeartbeat(r *router) *heartbeat {
	b := &heartbeat{router: r, lanes: map[*node]*lane{}}
	b.calendar = calendar{slots: map[moment]*timeSlot{}, ring: b.tick}
	return b
}

func (b *heartbeat) add(h *Hold) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return ErrClosed
	}
	b.schedule(h, h.deadline-h.ttl*2/3, now())
	return nil
}

// close returns the holds that remain, and accepts no more.
func (b *heartbeat) close() []*Hold {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	return b.calendar.all()
}

// schedule sets when a hold is next looked at: no later than its deadline, to tell of the loss.
func (b *heartbeat) schedule(h *Hold, due, at moment) {
	switch {
	case h.ended != nil:
	case due >= h.deadline && !h.rejoins:
		b.calendar.put(h, justAfter(h.deadline))
	default:
		b.calendar.put(h, roughly(due, at))
	}
}

func (b *heartbeat) tick(due moment) {
	b.mu.Lock()
	defer b.mu.Unlock()
	at := now()
	for _, h := range b.calendar.take(due) {
		if h.check(at); h.ended == nil {
			b.schedule(h, at+h.ttl/6, at)
			b.enqueue(h, at)
		}
	}
}

func (b *heartbeat) enqueue(h *Hold, at moment) {
	n, err := b.router.route(b.router.ctx, h.key, h.next)
	if err != nil {
		h.lastErr = err
		return
	}
	l := b.lanes[n]
	if l == nil {
		l = &lane{node: n}
		b.lanes[n] = l
	}
	if h.lane != l {
		h.lane, l.waiting = l, append(l.waiting, h)
	}
	if l.busy && at-l.since < h.ttl/10 {
		return
	}
	if l.busy {
		b.router.refresh()
	}
	l.busy, l.since = true, at
	l.sender++
	go b.send(l, l.sender)
}

// A renewal is one hold's write in a batch.
type renewal struct {
	hold   *Hold
	cmd    *redis.Cmd
	rejoin bool
	value  *Option
}

func (b *heartbeat) send(l *lane, sender int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for l.sender == sender {
		batch, cmds, patience := b.nextBatch(l)
		if len(batch) == 0 {
			l.busy = false
			return
		}
		line, sent := l.line, now()
		l.line, l.since = nil, sent

		b.mu.Unlock()
		if line == nil || line.ctx.Err() != nil {
			line = l.node.take()
		}
		line.patience = patience
		_ = line.send(cmds...)
		b.mu.Lock()

		if l.line == nil {
			l.line = line
		} else {
			line.close()
		}
		at := now()
		for _, r := range batch {
			b.settle(r, sent, at)
		}
	}
}

func (b *heartbeat) nextBatch(l *lane) (batch []renewal, cmds []*redis.Cmd, patience time.Duration) {
	ctx := b.router.ctx
	taken := l.waiting[:min(len(l.waiting), batchSize)]
	batch, cmds = make([]renewal, 0, len(taken)), make([]*redis.Cmd, 0, len(taken))
	patience = 4 * maxPatience
	for len(l.waiting) > 0 && len(batch) < batchSize {
		h := l.waiting[0]
		l.waiting[0], l.waiting = nil, l.waiting[1:]
		if h.lane != l || h.ended != nil {
			continue
		}
		r := renewal{hold: h, rejoin: h.absent, value: h.value}
		if r.rejoin {
			var value Option
			if h.value != nil {
				value = *h.value
			}
			r.cmd = command(ctx, "EXPSET.ADD", h.key, h.member, h.ttl, Holder(h.holder), h.maxCard, value)
		} else {
			r.cmd = redis.NewCmd(ctx, h.renewal...)
		}
		if h.next.asking {
			cmds = append(cmds, redis.NewCmd(ctx, "ASKING"))
		}
		batch, cmds = append(batch, r), append(cmds, r.cmd)
		h.lane, h.next = nil, redirection{}
		h.inFlight++
		patience = min(patience, h.ttl)
	}
	return batch, cmds, patience
}

// settle applies the reply to a renewal.
func (b *heartbeat) settle(r renewal, sent, at moment) {
	h := r.hold
	h.landed()
	accepted, err := r.cmd.Bool()
	switch {
	case h.ended != nil:
	case serverSaid(err, "WRONGTYPE", "this key is a"):
		h.lose(err)
	case err != nil:
		if h.deadline >= sent+h.ttl {
			break // A later attempt has got through.
		}
		h.lastErr, h.next = explain(err), b.router.learnFrom(err)
		pause := min(h.ttl/12, time.Second)
		if h.next.address != "" {
			pause = 10 * time.Millisecond
		}
		b.schedule(h, min(h.slot.due, at+pause), at)
	case !accepted && !r.rejoin:
		h.gone()
	case !accepted && h.maxCard.name != "":
		h.lose(ErrRefused)
	default:
		h.lastErr, h.deadline = nil, max(h.deadline, sent+h.ttl)
		due := h.deadline - h.ttl*2/3
		if r.rejoin {
			if h.absent = r.value != h.value; h.absent {
				due = at // The value changed meanwhile.
			}
		}
		b.schedule(h, due, at)
	}
}
