package expset

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// A line is one connection of the package's own, used by one goroutine at a time.
//
// The helpers cannot share the application's pool. It may be full, a context does not interrupt a
// read on it, and go-redis resends a command without telling, after a timeout that may be longer
// than a ttl. So a line is a go-redis client with the same address and credentials, one connection
// and no retries. Closing it interrupts it.
type line struct {
	node    *node
	client  *redis.Client
	ctx     context.Context
	close   context.CancelFunc
	sending sync.Mutex
	remote  atomic.Value // the address that it reached, as a string

	patience time.Duration // how long the server may be silent
	asking   bool          // it follows an ASK redirection
}

func newLine(ctx context.Context, n *node) *line {
	l := &line{node: n}
	l.ctx, l.close = context.WithCancel(ctx)

	o := n.options
	o.Protocol, o.DisableIdentity = 2, true
	o.PoolSize, o.MinIdleConns, o.MaxRetries, o.DialerRetries = 2, 0, -1, 1 // At 1, a failed dial starts a loop of dials.
	o.ReadTimeout, o.WriteTimeout, o.ContextTimeoutEnabled = -2, -2, false  // patientConn sets the deadlines.
	o.PipelineReadBufferSize, o.PipelineWriteBufferSize = 0, 0
	o.Limiter, o.PushNotificationProcessor, o.ClientSideCache, o.ClientSideCacheConfig = nil, nil, nil, nil
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	o.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := n.options.Dialer(ctx, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(l.ctx, func() { _ = conn.Close() })
		l.remote.Store(conn.RemoteAddr().String())
		return &patientConn{Conn: conn, line: l}, nil
	}
	l.client = redis.NewClient(&o)
	context.AfterFunc(l.ctx, func() {
		// go-redis logs a complaint if it is closed in the middle of a command.
		l.sending.Lock()
		defer l.sending.Unlock()
		_ = l.client.Close()
		n.forget(l)
	})
	return l
}

// allow adds the time for which the next command may block.
func (l *line) allow(wait time.Duration) {
	l.patience += min(wait, century)
}

// send runs commands in one round trip, and returns the first error. Each command keeps its own.
func (l *line) send(cmds ...*redis.Cmd) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	pipe := l.client.Pipeline()
	for _, cmd := range cmds {
		if l.asking {
			pipe.Do(l.ctx, "ASKING")
		}
		_ = pipe.Process(l.ctx, cmd)
	}
	connecting := l.ctx
	if l.remote.Load() == nil {
		var cancel context.CancelFunc
		connecting, cancel = context.WithTimeout(l.ctx, l.patience)
		defer cancel()
	}
	_, err := pipe.Exec(connecting)
	if err == nil {
		return nil
	}

	last := cmds[len(cmds)-1]
	answered := last.Val() != nil || fromServer(last.Err())
	if !answered || !fromServer(err) {
		// A refused login is the server's error too, and go-redis gives it to no command.
		if !fromServer(err) {
			err = connectionError{err}
		}
		for _, cmd := range cmds {
			cmd.SetErr(err)
		}
	}
	if unanswered(err) || !answered || serverSaid(err, "READONLY", "UNBLOCKED", "NOAUTH", "WRONGPASS") {
		if l.ctx.Err() == nil {
			l.node.closeIdle() // They have most likely gone the same way.
		}
		l.close()
	}
	return explain(err)
}

// ask runs one command on a line.
func ask[T any](l *line, decode func(*decoder, any) T, parts ...any) (T, error) {
	cmd := command(l.ctx, parts...)
	_ = l.send(cmd)
	return Reply[T]{cmd, decode}.Result()
}

// patientConn times out on silence, however long a reply takes to arrive and be parsed.
type patientConn struct {
	net.Conn
	line    *line
	greeted bool
}

func (c *patientConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(max(c.line.patience, time.Second)))
	return c.Conn.Write(p)
}

func (c *patientConn) Read(p []byte) (int, error) {
	n, err := c.readWithin(p, c.line.patience)
	if n == 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		// If it was this process that stood still, the reply is there by now.
		n, err = c.readWithin(p, 10*time.Millisecond)
	}
	// go-redis would take this for a server without HELLO, and report only the hang-up after it.
	if !c.greeted && bytes.HasPrefix(p[:n], []byte("-ERR max number of clients")) {
		return 0, errors.New(string(bytes.TrimSpace(p[1:n])))
	}
	c.greeted = true
	return n, err
}

func (c *patientConn) readWithin(p []byte, limit time.Duration) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(limit))
	return c.Conn.Read(p)
}
