package expset

import "time"

// This stands in for Forever where times are added.
const century = 100 * 365 * 24 * time.Hour

// A moment is a reading of two clocks. The monotonic one stops while the machine is suspended, and
// the wall clock can be set back.
type moment struct{ monotonic, wall time.Duration }

var processStart = time.Now()

func now() moment {
	t := time.Now()
	return moment{t.Sub(processStart), time.Duration(t.UnixNano())}
}

func (m moment) add(d time.Duration) moment { return moment{m.monotonic + d, m.wall + d} }

// since goes by the clock on which more time has passed.
func (m moment) since(earlier moment) time.Duration {
	return max(m.monotonic-earlier.monotonic, m.wall-earlier.wall)
}
