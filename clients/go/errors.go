package expset

import (
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Test for these with [errors.Is]. The server's own errors are go-redis's.
var (
	// ErrRefused means that the member is taken or the set is full, and any wait has run out.
	ErrRefused = errors.New("expset: refused")
	// ErrLost means that a hold ended before it was released.
	ErrLost = errors.New("expset: the hold was lost")
	// ErrNotReplicated means that fewer replicas confirmed a grant than [Replicas] asked for.
	ErrNotReplicated = errors.New("expset: too few replicas confirmed the grant")
	// ErrUnavailable means that a call's [Timeout] has passed. It wraps the last failure.
	ErrUnavailable = errors.New("expset: the server is unavailable")
	// ErrNoModule means that the server does not know the command.
	ErrNoModule = errors.New("expset: the server needs expset 0.4.0 or later, from 'loadmodule /path/to/libexpset.so'")
	// ErrClosed means that the [Client] or the [Watch] was closed, or the [Hold] released.
	ErrClosed = errors.New("expset: closed")
)

// A serverError is an error that came as text in a message.
type serverError string

func (e serverError) Error() string { return string(e) }
func (serverError) RedisError()     {}

// serverText returns the server's own words, or "" if the error is not the server's.
func serverText(err error) string {
	if err == nil {
		return ""
	}
	if reply := redis.Error(nil); errors.As(err, &reply) {
		return reply.Error()
	}
	return ""
}

// errorCode returns the first word of a server's error, such as WRONGTYPE.
func errorCode(err error) string {
	code, _, _ := strings.Cut(serverText(err), " ")
	return code
}

func explain(err error) error {
	if strings.HasPrefix(serverText(err), "ERR unknown command 'EXPSET.") && !errors.Is(err, ErrNoModule) {
		return fmt.Errorf("%w: %w", ErrNoModule, err)
	}
	return err
}
