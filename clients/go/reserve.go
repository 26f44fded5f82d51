package expset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// A settlement, and the check for the end of an outage, are tried for this long.
const backgroundTime = time.Minute

// A Reservation is the outcome of [Client.Reserve]. If it is Allowed and Checked, the budgets are
// charged. A refusal leaves out the Limits of budgets on a node that is down. It is safe for
// concurrent use.
type Reservation struct {
	Decision
	Checked bool // false if the server was out of reach, and [WhenDown] has decided

	client   *Client
	id       string
	budgets  []Budget
	timeout  time.Duration
	whenDown Fallback

	mu     sync.Mutex
	latest map[string]*settlement // by key
}

// Reserve charges a call to all the budgets, or to none. A refusal is not an error: see
// [Decision.Allowed]. It takes [Wait], [Timeout] and [WhenDown]. In a cluster, keys with different
// hash tags are charged in turn, and refunded on a refusal.
func (c *Client) Reserve(ctx context.Context, budgets []Budget, options ...ReserveOption) (*Reservation, error) {
	if len(budgets) == 0 {
		return nil, errors.New("expset: Reserve needs a budget")
	}
	budgets = slices.Clone(budgets)
	for i, b := range budgets {
		if budgets[i].Name = b.nameAt(i); strings.ContainsFunc(b.Name, func(c rune) bool { return c < ' ' || c > '~' }) {
			return nil, fmt.Errorf("expset: a budget's name must be printable ASCII, not %q", b.Name)
		}
	}
	v := &Reservation{
		client: c, id: randomHex(16), budgets: budgets, latest: map[string]*settlement{},
		timeout: timeoutOf(c, options, reserveTimeout), whenDown: setting[Fallback](options, "WHENDOWN"),
	}
	r := c.newRetry(ctx, budgets[0].Key, v.timeout)
	defer r.end()
	err := v.charge(r, setting[time.Duration](options, "WAIT"))
	answer := err
	if v.Checked = err == nil; v.Checked && !v.Allowed {
		answer = ErrRefused
	}
	c.observer.answered(Observation{Helper: "reserve", Key: budgets[0].Key, Waited: time.Since(r.began)}, answer)

	switch {
	case err == nil:
	case !errors.Is(err, ErrUnavailable) || v.whenDown == Raise:
		return nil, err
	case v.whenDown == Allow:
		v.Decision = Decision{Allowed: true}
	default:
		v.Decision = Decision{RetryAfter: time.Second}
	}
	return v, nil
}

func (v *Reservation) charge(r *retry, wait time.Duration) (err error) {
	groups := v.groups()
	for _, group := range groups {
		if cause, down := v.client.outages.Load(v.client.nodeIfKnown(group[0].Key)); down && r.ctx.Err() == nil {
			return unavailable(group[0].Key, cause.(error))
		}
	}

	answers := make([]Outcome, len(groups))
	var charged []Budget // or perhaps charged
	last := 0
	for i, group := range groups {
		last, r.key, r.uncertain = i, group[0].Key, false
		answers[i], _, err = r.ask(budgetCall(group, v.id, nil), wait)
		if v.Allowed = err == nil && answers[i].granted(); v.Allowed || r.uncertain {
			charged = append(charged, group...)
		}
		if !v.Allowed {
			break
		}
	}
	if errors.Is(err, ErrUnavailable) {
		v.client.noteOutage(groups[last], cmp.Or(r.lastErr, errSilent))
	}
	if !v.Allowed && charged != nil {
		r.abandon(budgetCall(charged, v.id, nil), err)
	}
	if err != nil {
		return err
	}

	for i, group := range groups {
		if !v.Allowed && i != last {
			// A refusal stands even if the other budgets cannot be looked at.
			r.key = group[0].Key
			answers[i], _, _ = r.ask(budgetCall(group, v.id, Peek()), 0)
		}
		v.RetryAfter = max(v.RetryAfter, answers[i].Decision.RetryAfter)
		v.Limits = append(v.Limits, answers[i].Decision.about(group).Limits...)
	}
	slices.SortStableFunc(v.Limits, func(a, b Usage) int { return v.place(a.Key) - v.place(b.Key) })
	return nil
}

// place is the index of a key's budget, or -1.
func (v *Reservation) place(key string) int {
	return slices.IndexFunc(v.budgets, func(b Budget) bool { return b.Key == key })
}

// groups splits the budgets into those that one command can charge.
func (v *Reservation) groups() (groups [][]Budget) {
	slot := v.client.router.slot
	for _, b := range v.budgets {
		if i := slices.IndexFunc(groups, func(g []Budget) bool { return slot(g[0].Key) == slot(b.Key) }); i >= 0 {
			groups[i] = append(groups[i], b)
		} else {
			groups = append(groups, []Budget{b})
		}
	}
	return groups
}

// nodeIfKnown never blocks. It is nil for a cluster that has never been reached.
func (c *Client) nodeIfKnown(key string) (n *node) {
	if c.router.ready.Load() {
		n, _ = c.router.node(key, "")
	}
	return n
}

// noteOutage spares later reservations on that node their timeouts, until it answers again.
func (c *Client) noteOutage(budgets []Budget, cause error) {
	n := c.nodeIfKnown(budgets[0].Key)
	if _, known := c.outages.LoadOrStore(n, cause); !known {
		go func() {
			defer c.outages.Delete(n)
			r := c.newRetry(context.Background(), budgets[0].Key, backgroundTime)
			defer r.end()
			_, _ = r.fetch(mallowWords(budgets, Peek()))
		}()
	}
}
