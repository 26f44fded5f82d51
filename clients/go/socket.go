package expset

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	minPatience  = 250 * time.Millisecond
	maxPatience  = 2500 * time.Millisecond
	patienceStep = 50 * time.Millisecond
)

var errSilent = errors.New("the server did not reply in time")

// patience counts the ttls in use, by how long a silence each can afford.
type patience [maxPatience/patienceStep + 1]atomic.Int32

func (p *patience) count(ttl time.Duration, change int32) {
	p[min(max(ttl/4, minPatience), maxPatience)/patienceStep].Add(change)
}

func (p *patience) shortest() time.Duration {
	for i := range p {
		if p[i].Load() > 0 {
			return time.Duration(i) * patienceStep
		}
	}
	return maxPatience
}

// A socket is one network connection, with a go-redis client that has it and can get no other.
//
// The helpers cannot share the application's pool. It may be full, a context does not interrupt a
// read on it, and go-redis resends a command without telling.
type socket struct {
	net.Conn
	client   *redis.Client
	ctx      context.Context // its cause is why it was closed
	close    context.CancelCauseFunc
	patience func() time.Duration
	greeted  bool
}

// openSocket returns once the server has answered, so a frozen one is sent nothing to run later.
func openSocket(ctx context.Context, settings *redis.Options, address string, patience func() time.Duration) (*socket, error) {
	conn, err := dial(ctx, settings, address)
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: conn, patience: patience}
	s.ctx, s.close = context.WithCancelCause(ctx)
	context.AfterFunc(s.ctx, func() { _ = conn.Close() })

	var dialled atomic.Bool
	options := privateOptions(settings, address)
	options.Dialer = func(context.Context, string, string) (net.Conn, error) {
		if dialled.Swap(true) {
			return nil, net.ErrClosed
		}
		return s, nil
	}
	s.client = redis.NewClient(options)

	// go-redis logs in before the first command, and closes the socket if that fails.
	pipe := s.client.Pipeline()
	pipe.Do(ctx, "HELLO") // No ACL can forbid it.
	if _, err = pipe.Exec(ctx); err != nil && (serverText(err) == "" || s.ctx.Err() != nil) {
		s.discard()
		return nil, err
	}
	return s, nil
}

// dial leaves a slow attempt behind. Cancelled, it would never get on to the next Sentinel.
func dial(ctx context.Context, settings *redis.Options, address string) (net.Conn, error) {
	limit, cancel := context.WithTimeoutCause(ctx, maxPatience, errSilent)
	defer cancel()
	return unlessDone(limit,
		func() (net.Conn, error) { return settings.Dialer(ctx, settings.Network, address) },
		func(late net.Conn) { _ = late.Close() })
}

// privateOptions takes from the application's settings only how to log in. Whatever else a version
// of go-redis offers, such as a cache or spare connections, stays off.
func privateOptions(from *redis.Options, address string) *redis.Options {
	options := &redis.Options{
		Addr:                         address,
		DB:                           from.DB,
		ClientName:                   from.ClientName,
		OnConnect:                    from.OnConnect,
		Username:                     from.Username,
		Password:                     from.Password,
		CredentialsProvider:          from.CredentialsProvider,
		CredentialsProviderContext:   from.CredentialsProviderContext,
		StreamingCredentialsProvider: from.StreamingCredentialsProvider,
		Protocol:                     2,
		DisableIdentity:              true,
		PoolSize:                     1,
		MaxRetries:                   -1,
		ConnMaxIdleTime:              -1,
		ReadTimeout:                  -2, // The socket sets the deadlines.
		WriteTimeout:                 -2,
	}
	// Only newer versions have these two.
	fields := reflect.ValueOf(options).Elem()
	if field := fields.FieldByName("PipelinePoolSize"); field.IsValid() {
		field.SetInt(-1)
	}
	if field := fields.FieldByName("AuthEmptyPassword"); field.IsValid() {
		field.Set(reflect.ValueOf(from).Elem().FieldByName("AuthEmptyPassword"))
	}
	return options
}

// discard must not be called during a command, of which go-redis would complain. Use close.
func (s *socket) discard() {
	s.close(net.ErrClosed)
	_ = s.client.Close()
}

func (s *socket) Close() error {
	s.close(net.ErrClosed)
	return nil
}

func (s *socket) Write(p []byte) (int, error) {
	_ = s.SetWriteDeadline(time.Now().Add(2 * maxPatience))
	return s.Conn.Write(p)
}

// Read times out on silence, however long a reply takes to arrive. It counts the silence in short
// steps, so that a pause of this process is only one of them.
func (s *socket) Read(p []byte) (int, error) {
	const step = minPatience / 2
	for silence := step; ; silence += step {
		_ = s.SetReadDeadline(time.Now().Add(step))
		n, err := s.Conn.Read(p)
		if n == 0 && errors.Is(err, os.ErrDeadlineExceeded) {
			if silence < s.patience() {
				continue
			}
			return 0, errSilent
		}
		// go-redis would take this for a server without HELLO, and report only the hang-up after it.
		if !s.greeted && bytes.HasPrefix(p[:n], []byte("-ERR max number of clients")) {
			return 0, errors.New(string(bytes.TrimSpace(p[1:n])))
		}
		s.greeted = true
		return n, err
	}
}
