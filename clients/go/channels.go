package expset

import (
	"context"
	"time"
)

// offer sends a value if there is room for it.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

// closesWithin reports whether done is closed within d.
func closesWithin(done <-chan struct{}, d time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(d):
		return false
	}
}

// unlessDone runs work that cannot be interrupted. If ctx ends first, discard gets the result.
func unlessDone[T any](ctx context.Context, work func() (T, error), discard func(T)) (T, error) {
	results, failures := make(chan T), make(chan error, 1)
	go func() {
		result, err := work()
		if err != nil {
			failures <- err
			return
		}
		select {
		case results <- result:
		case <-ctx.Done():
			discard(result)
		}
	}()
	select {
	case result := <-results:
		return result, nil
	case err := <-failures:
		return *new(T), err
	case <-ctx.Done():
		return *new(T), context.Cause(ctx)
	}
}
