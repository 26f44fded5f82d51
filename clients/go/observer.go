package expset

import (
	"errors"
	"log/slog"
	"time"
)

// An Observation is what an [Observer] is told. Fields that do not apply are zero.
type Observation struct {
	Kind   string // "granted", "refused", "unavailable", "lost", "reconnected" or "snapshot"
	Helper string // "hold", "lock", "semaphore", "reserve" or "watch"
	Key    string // a reservation's first
	Member string
	Waited time.Duration // from the call to its answer
	Node   string        // as host:port
	Err    error
}

type observer func(Observation)

func (observe observer) tell(o Observation) {
	if observe == nil {
		return
	}
	defer func() {
		if reason := recover(); reason != nil {
			slog.Error("expset: the observer panicked", "reason", reason)
		}
	}()
	observe(o)
}

// answered tells how a helper's call ended.
func (observe observer) answered(o Observation, err error) {
	switch {
	case err == nil:
		o.Kind = "granted"
	case errors.Is(err, ErrRefused):
		o.Kind = "refused"
	case errors.Is(err, ErrUnavailable):
		o.Kind, o.Err = "unavailable", err
	default:
		return
	}
	observe.tell(o)
}
