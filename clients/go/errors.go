package expset

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Test for these with [errors.Is]. The server's own errors are go-redis's.
var (
	// ErrRefused means that the member is taken or the set is full, and any wait has run out.
	ErrRefused = errors.New("expset: refused")
	// ErrLost means that the server no longer has a hold, or that its ttl passed unconfirmed.
	ErrLost = errors.New("expset: the hold was lost")
	// ErrNotReplicated means that fewer replicas confirmed a grant than [Replicas] asked for.
	ErrNotReplicated = errors.New("expset: too few replicas confirmed the grant")
	// ErrNoFeed means that a key cannot be watched.
	ErrNoFeed = errors.New("expset: no rule in expset.rules gives the key a FEED")
	// ErrNoModule means that the server has no expset module, or one too old for the command.
	ErrNoModule = errors.New("expset: the server needs expset 0.3.0 or later, from 'loadmodule /path/to/libexpset.so'")
	// ErrClosed means that the [Client] or the [Watch] was closed, or the [Hold] released.
	ErrClosed = errors.New("expset: closed")
)

func explain(err error) error {
	if serverSaid(err, "unknown command 'EXPSET.", "syntax error at 'WITHEPOCH'", "syntax error at 'ID'") && !errors.Is(err, ErrNoModule) {
		return fmt.Errorf("%w: %w", ErrNoModule, err)
	}
	return err
}

func fromServer(err error) bool {
	var reply redis.Error
	return errors.As(err, &reply)
}

func serverSaid(err error, prefixes ...string) bool {
	if err == nil {
		return false
	}
	var reply redis.Error
	if !errors.As(err, &reply) {
		return false
	}
	text := strings.TrimPrefix(reply.Error(), "ERR ")
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// connectionError is a failure to get a reply. The command may or may not have run.
type connectionError struct{ error }

func (e connectionError) Unwrap() error { return e.error }

func unanswered(err error) bool { return errors.As(err, new(connectionError)) }

// transient reports whether the network, a restart, a failover or a slot migration explains err.
func transient(err error) bool {
	return unanswered(err) || serverSaid(err, "MOVED ", "ASK ", "TRYAGAIN", "CLUSTERDOWN", "LOADING",
		"READONLY", "MASTERDOWN", "UNBLOCKED", "BUSY ")
}
