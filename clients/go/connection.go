package expset

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	renewalsInBatch = 1000
	othersInBatch   = 256
	idleTime        = time.Minute
	replicasTurn    = 100 * time.Millisecond // how long one WAIT blocks
)

var errIdle = errors.New("the connection was idle")

// A request is one try at one command.
type request struct {
	words    []any
	renewal  bool
	asking   bool
	replicas int            // how many to wait for
	done     func(*request) // called once, on the connection's goroutine

	withdrawn, written bool // guarded by the connection's mutex

	sent      moment // just before the write
	reply     any    // nil for a nil reply
	err       error
	uncertain bool // it got no reply, and may have run
	confirmed int  // by how many replicas
}

// A connection sends requests to one node in order, each once. Those that come while a pipeline is
// out make up the next. After a failure it opens a new socket for the requests that follow.
type connection struct {
	node     *node
	patience func() time.Duration
	wake     chan struct{}
	socket   atomic.Pointer[socket]
	failed   bool // belongs to the goroutine

	mu               sync.Mutex
	renewals, others []*request
	running          bool
}

func newConnection(n *node, patience func() time.Duration) *connection {
	return &connection{node: n, patience: patience, wake: make(chan struct{}, 1)}
}

func (c *connection) send(r *request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.renewal {
		c.renewals = append(c.renewals, r)
	} else {
		c.others = append(c.others, r)
	}
	if !c.running {
		c.running = true
		go c.run()
	}
	offer(c.wake, struct{}{})
}

// withdraw keeps a request from being written, unless it has been.
func (c *connection) withdraw(r *request) (written bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.withdrawn = true
	return r.written
}

// drop closes the socket, which fails the requests that await a reply.
func (c *connection) drop(why error) {
	if s := c.socket.Load(); s != nil {
		s.close(why)
	}
}

func (c *connection) run() {
	for idle := time.NewTimer(idleTime); ; idle.Reset(idleTime) {
		for c.hasWork() {
			c.exchange()
		}
		select {
		case <-c.wake:
			continue
		case <-idle.C:
		case <-c.node.router.ctx.Done():
		}
		c.drop(errIdle)
		c.forgetClosed()
		c.mu.Lock()
		running := len(c.renewals)+len(c.others) > 0
		c.running = running
		c.mu.Unlock()
		if !running {
			return
		}
	}
}

func (c *connection) hasWork() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.renewals)+len(c.others) > 0
}

func (c *connection) forgetClosed() {
	if s := c.socket.Load(); s != nil && s.ctx.Err() != nil {
		c.failed = context.Cause(s.ctx) != errIdle
		c.socket.Store(nil)
		s.discard()
	}
}

func (c *connection) open() (*socket, error) {
	c.forgetClosed()
	if s := c.socket.Load(); s != nil {
		return s, nil
	}
	n := c.node
	s, err := openSocket(n.router.ctx, n.settings, n.address, c.patience)
	if err == nil && c.failed {
		n.router.observer.tell(Observation{Kind: "reconnected", Node: s.RemoteAddr().String()})
	}
	c.failed = err != nil
	c.socket.Store(s)
	return s, err
}

// take returns the next batch, or everything if it is not to be written. No request overtakes a
// renewal, so none can undo a release.
func (c *connection) take(toWrite bool) (batch []*request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	from := func(queue []*request, limit int) []*request {
		for ; len(queue) > 0 && (limit > 0 || !toWrite); queue[0], queue, limit = nil, queue[1:], limit-1 {
			if r := queue[0]; !r.withdrawn {
				r.written, batch = toWrite, append(batch, r)
			}
		}
		return queue
	}
	if c.renewals = from(c.renewals, renewalsInBatch); len(c.renewals) == 0 {
		c.others = from(c.others, othersInBatch)
	}
	return batch
}

func (c *connection) exchange() {
	s, err := c.open()
	batch := c.take(err == nil)
	if err == nil {
		s.exchange(batch)
	}
	for _, r := range batch {
		r.err = cmp.Or(err, r.err)
		r.done(r)
	}
	if err != nil {
		time.Sleep(firstPause) // Thousands of callers then share the next attempt.
	}
}

// exchange runs one pipeline, and gives each request its result.
func (s *socket) exchange(batch []*request) {
	ctx, pipe, replicas := context.Background(), s.client.Pipeline(), 0
	cmds := make([]*redis.Cmd, len(batch))
	for i, r := range batch {
		if r.asking {
			pipe.Do(ctx, "ASKING")
		}
		cmds[i], replicas = pipe.Do(ctx, r.words...), max(replicas, r.replicas)
	}
	wait := redis.NewCmdResult(int64(0), nil)
	if replicas > 0 {
		wait = pipe.Do(ctx, "WAIT", replicas, replicasTurn.Milliseconds())
	}
	sent := now()
	_, err := pipe.Exec(ctx)
	broken := err != nil && serverText(err) == ""
	if broken {
		s.close(err)
	}
	confirmed, waitErr := wait.Int()
	for i, r := range batch {
		r.sent, r.confirmed, r.uncertain = sent, confirmed, broken || waitErr != nil
		if r.reply, r.err = cmds[i].Result(); broken {
			r.err = err
		} else if r.err == nil {
			r.err = waitErr
		} else if errors.Is(r.err, redis.Nil) {
			r.err = nil
		}
		if r.err != nil && !broken {
			if r.err = explain(r.err); remedyFor(r.err) == reconnect {
				s.close(r.err)
			}
		}
	}
}
