package expset

import (
	"math/bits"
	"time"
)

// A moment is a reading of the monotonic clock.
type moment = time.Duration

var processStart = time.Now()

func now() moment { return time.Since(processStart) }

// A calendar knows when each hold is due. Times are rounded, so that holds which are due at about
// the same time share one timer and fill a batch. The heartbeat's mutex guards it.
type calendar struct {
	slots map[moment]*timeSlot
	ring  func(due moment)
}

type timeSlot struct {
	due   moment
	holds []*Hold
	timer *time.Timer
}

func justAfter(due moment) moment { return due.Truncate(time.Millisecond) + time.Millisecond }

// roughly brings due forward, by at most an eighth of the time until then.
func roughly(due, at moment) moment {
	slack := (due - at) / 8
	if slack < time.Millisecond {
		return justAfter(max(due, at))
	}
	return due &^ (1<<(bits.Len64(uint64(slack))-1) - 1)
}

func (c *calendar) put(h *Hold, due moment) {
	c.remove(h)
	s := c.slots[due]
	if s == nil {
		s = &timeSlot{due: due, timer: time.AfterFunc(due-now(), func() { c.ring(due) })}
		c.slots[due] = s
	}
	h.slot, h.index, s.holds = s, len(s.holds), append(s.holds, h)
}

func (c *calendar) remove(h *Hold) {
	s := h.slot
	if s == nil {
		return
	}
	last := len(s.holds) - 1
	s.holds[h.index], s.holds[last].index = s.holds[last], h.index
	s.holds[last], s.holds, h.slot = nil, s.holds[:last], nil
	if last == 0 {
		s.timer.Stop()
		delete(c.slots, s.due)
	}
}

// take removes and returns the holds that are due at that moment.
func (c *calendar) take(due moment) []*Hold {
	s := c.slots[due]
	if s == nil {
		return nil
	}
	delete(c.slots, due)
	for _, h := range s.holds {
		h.slot = nil
	}
	return s.holds
}

func (c *calendar) all() (holds []*Hold) {
	for _, s := range c.slots {
		holds = append(holds, s.holds...)
	}
	return holds
}
