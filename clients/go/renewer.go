package expset

import (
	"log/slog"
	"math/bits"
	"sync"
	"time"
)

// Timers stand still while the machine is suspended, so the renewer looks at the clocks this often.
const longestSleep = time.Second

// The renewer renews all of a Client's holds from one timer. A hold is due a third of a ttl after
// its last confirmed write. Times are rounded, so that holds share a bucket and then a pipeline.
type renewer struct {
	client *Client

	mu      sync.Mutex                // guards the holds too
	buckets map[time.Duration][]*Hold // by when they are due, on the monotonic clock
	timer   *time.Timer
	wakes   time.Duration // when the timer fires; Forever if it is stopped
	ticked  moment
	losses  []Observation // to be told once the mutex is free
}

// renewing is the renewer's record of a hold.
type renewing struct {
	due      time.Duration
	index    int // in its bucket, counted from 1; 0 if it is in none
	inFlight bool
	joins    bool    // what is in flight is a rejoin
	try      request // used again, since renewals should make little garbage
	backoff
}

func newRenewer(c *Client) *renewer {
	r := &renewer{client: c, buckets: map[time.Duration][]*Hold{}, wakes: Forever, ticked: now()}
	r.timer = time.AfterFunc(Forever, r.tick)
	return r
}

func (r *renewer) unlock() {
	losses := r.losses
	r.losses = nil
	r.mu.Unlock()
	for _, loss := range losses {
		r.tell(loss)
	}
}

func (r *renewer) tell(loss Observation) {
	slog.Warn("expset: a hold was lost", "key", loss.Key, "member", loss.Member, "error", loss.Err)
	r.client.observer.tell(loss)
}

func (r *renewer) add(h *Hold) error {
	r.mu.Lock()
	defer r.unlock()
	if r.client.open.Err() != nil {
		return ErrClosed
	}
	r.client.router.patience.count(h.ttl, 1)
	h.try.done = func(*request) { r.answered(h) }
	at := now()
	r.schedule(h, at, h.ttl/3-at.since(h.start))
	return nil
}

func (r *renewer) holds() (all []*Hold) {
	r.mu.Lock()
	defer r.unlock()
	for _, bucket := range r.buckets {
		all = append(all, bucket...)
	}
	return all
}

// schedule sets when a hold is next looked at: no later than its deadline, to tell of the loss.
func (r *renewer) schedule(h *Hold, at moment, after time.Duration) {
	r.unschedule(h)
	if !h.lapsed {
		after = min(after, h.left(at))
	}
	grid := time.Duration(1) << bits.Len64(uint64(h.ttl/60))
	if h.due = at.monotonic + min(after, century); after > grid {
		h.due = h.due.Truncate(grid)
	} else {
		h.due = h.due.Truncate(time.Millisecond) + time.Millisecond
	}
	bucket := append(r.buckets[h.due], h)
	r.buckets[h.due], h.index = bucket, len(bucket)
	r.wakeBy(h.due, at)
}

func (r *renewer) unschedule(h *Hold) {
	if h.index == 0 {
		return
	}
	bucket := r.buckets[h.due]
	last := len(bucket) - 1
	bucket[h.index-1], bucket[last].index = bucket[last], h.index
	bucket[last], h.index = nil, 0
	if r.buckets[h.due] = bucket[:last]; last == 0 {
		delete(r.buckets, h.due)
	}
}

func (r *renewer) wakeBy(due time.Duration, at moment) {
	if due = min(due, at.monotonic+longestSleep); due < r.wakes {
		r.wakes = due
		r.timer.Reset(due - at.monotonic)
	}
}

func (r *renewer) tick() {
	r.mu.Lock()
	defer r.unlock()
	at := now()
	wasSuspended := at.since(r.ticked)-(at.monotonic-r.ticked.monotonic) > 100*time.Millisecond
	r.ticked, r.wakes = at, Forever
	var holds []*Hold
	for due, bucket := range r.buckets {
		if due <= at.monotonic || wasSuspended {
			holds = append(holds, bucket...)
			delete(r.buckets, due)
		} else {
			r.wakeBy(due, at)
		}
	}
	for _, h := range holds {
		h.index = 0
		if h.check(at); h.ended == nil {
			r.schedule(h, at, h.ttl) // for its deadline, in case no reply comes
			if !h.inFlight {
				r.renew(h, at)
			}
		}
	}
}

func (r *renewer) renew(h *Hold, at moment) {
	n, err := r.client.router.node(h.key, h.redirected)
	if err != nil {
		r.retry(h, at, err)
		return
	}
	h.inFlight, h.joins = true, h.lapsed
	h.try = request{words: h.renewal(at), renewal: true, asking: h.asking, done: h.try.done}
	if h.joins {
		h.try.words = h.joining()
	}
	n.commands.send(&h.try)
}

func (r *renewer) retry(h *Hold, at moment, err error) {
	r.schedule(h, at, min(h.after(err, r.client.router), h.ttl/10))
}

func (r *renewer) answered(h *Hold) {
	r.mu.Lock()
	defer r.unlock()
	at, try, joins := now(), &h.try, h.joins
	h.inFlight = false
	h.check(at)
	accepted := try.reply == int64(1) || joins && h.maxCard == nil
	switch {
	case h.ended != nil:
	case h.lapsed && !joins:
		r.schedule(h, at, 0)
	case errorCode(try.err) == "WRONGTYPE" && !joins:
		h.lose(at, try.err)
	case try.err != nil:
		r.retry(h, at, try.err)
	case accepted:
		h.start, h.lapsed, h.backoff = try.sent, false, backoff{}
		r.schedule(h, at, h.ttl/3-at.since(h.start))
	case joins:
		r.retry(h, at, serverError("TRYAGAIN the set is full"))
	default:
		h.lose(at, errGone)
	}
}
