package expset

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"
)

// A node is one server, or under Sentinel whichever is the primary, with the lines to it.
type node struct {
	ctx     context.Context
	options redis.Options
	turns   chan struct{} // bounds the lines in use for commands that do not block

	mu   sync.Mutex
	open map[*line]struct{}
	idle []*line
}

func newNode(ctx context.Context, options redis.Options) *node {
	return &node{ctx: ctx, options: options, turns: make(chan struct{}, options.PoolSize), open: map[*line]struct{}{}}
}

// take returns an idle line, or a new one, which connects when it is first used.
func (n *node) take() *line {
	n.mu.Lock()
	defer n.mu.Unlock()
	for len(n.idle) > 0 {
		l := n.idle[len(n.idle)-1]
		n.idle = n.idle[:len(n.idle)-1]
		if l.ctx.Err() == nil {
			return l
		}
	}
	l := newLine(n.ctx, n)
	n.open[l] = struct{}{}
	return l
}

func (n *node) put(l *line) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if l.ctx.Err() != nil || len(n.idle) >= cap(n.turns) {
		l.close()
		return
	}
	l.asking = false
	n.idle = append(n.idle, l)
}

func (n *node) forget(l *line) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.open, l)
}

func (n *node) inUse() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.open) > 0
}

func (n *node) closeIdle() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.idle {
		l.close()
	}
	n.idle = nil
}

// closeUnlessAt closes the lines that lead to any other address.
func (n *node) closeUnlessAt(address string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for l := range n.open {
		if remote := l.remote.Load(); remote != nil && remote != address {
			l.close()
		}
	}
}
