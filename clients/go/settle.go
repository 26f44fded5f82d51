package expset

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
)

// A settlement is a SETTLE that goes on in the background. Read its result once it is done.
type settlement struct {
	key     string
	stop    context.CancelFunc
	done    <-chan struct{}
	found   bool
	err     error
	lastErr atomic.Pointer[error] // may be read meanwhile
}

// settle takes the place of an earlier settlement of that key, if there is one.
func (c *Client) settle(key, id string, amount int64, earlier *settlement) *settlement {
	ctx, stop := context.WithCancel(context.Background())
	s := &settlement{key: key, stop: stop}
	s.lastErr.Store(&errSilent)
	s.done = c.inBackground(ctx, key, backgroundTime, func(r *retry) {
		if earlier != nil {
			earlier.stop()
			<-earlier.done
		}
		r.onFailure = func(err error) { s.lastErr.Store(&err) }
		try, err := r.fetch("EXPSET.SETTLE", key, id, amount)
		if err == nil {
			s.found = try.reply == int64(1) || amount == 0 && r.uncertain
		} else if ctx.Err() == nil {
			s.err = err
		}
	})
	return s
}

// Settle replaces what the call is charged in one budget, up or down. It changes nothing once the
// call has aged out or been refunded. See [Reservation.SettleAll].
func (v *Reservation) Settle(ctx context.Context, key string, amount int64) error {
	_, err := v.SettleAll(ctx, map[string]int64{key: amount})
	return err
}

// Refund settles every budget at 0.
func (v *Reservation) Refund(ctx context.Context) error {
	if !v.Allowed {
		return nil
	}
	amounts := map[string]int64{}
	for _, b := range v.budgets {
		amounts[b.Key] = 0
	}
	_, err := v.SettleAll(ctx, amounts)
	return err
}

// SettleAll settles several budgets, by their keys, and reports whether each still had the call.
// Neither a cancellation nor the [Timeout] stops any of them: they go on in the background.
func (v *Reservation) SettleAll(ctx context.Context, amounts map[string]int64) (bool, error) {
	for key, amount := range amounts {
		i := v.place(key)
		if i < 0 {
			return false, fmt.Errorf("expset: the reservation has no budget %q", key)
		}
		if amount < 0 {
			return false, fmt.Errorf("expset: an amount must be 0 or more, not %d for %q", amount, key)
		}
		if cost := only([]Amount{v.budgets[i].Amount}, "COST"); cost != nil && cost[0].values[0] == int64(0) && amount != 0 {
			return false, fmt.Errorf("expset: a cost of 0 is not recorded, so %q cannot be settled", key)
		}
	}
	if !v.Checked {
		return false, nil
	}
	if !v.Allowed {
		return false, errors.New("expset: a refused reservation has nothing to settle")
	}

	var started []*settlement
	v.mu.Lock()
	for key, amount := range amounts {
		v.latest[key] = v.client.settle(key, v.id, amount, v.latest[key])
		started = append(started, v.latest[key])
	}
	v.mu.Unlock()

	// A cancelled caller stays a moment, in case its program is about to end.
	stay, leave := context.WithTimeout(context.Background(), v.timeout)
	defer leave()
	defer context.AfterFunc(ctx, func() {
		if ctx.Err() == context.Canceled {
			closesWithin(stay.Done(), cleanUpTime)
		}
		leave()
	})()
	all, failures := true, error(nil)
	for _, s := range started {
		select {
		case <-s.done:
			all, failures = all && s.found, errors.Join(failures, s.err)
		case <-stay.Done():
			if ctx.Err() != nil || v.whenDown != Raise {
				return false, ctx.Err()
			}
			return false, unavailable(s.key, *s.lastErr.Load())
		}
	}
	return all, failures
}
