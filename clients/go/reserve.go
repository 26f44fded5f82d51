package expset

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Reservation is the outcome of [Client.Reserve]. If it is Allowed, the budgets are charged.
type Reservation struct {
	Decision
	router  *router
	id      string
	budgets []Budget
}

// Reserve charges a call to all the budgets, or to none. A refusal is not an error: see
// [Decision.Allowed]. It takes [Wait]. Keys in several slots of a cluster are charged in turn, and
// refunded on a refusal.
func (c *Client) Reserve(ctx context.Context, budgets []Budget, options ...Option) (*Reservation, error) {
	if err := checkOptions("Reserve", options, "WAIT"); err != nil {
		return nil, err
	}
	if len(budgets) == 0 {
		return nil, errors.New("expset: Reserve needs a budget")
	}
	r := &Reservation{router: c.router, id: rand.Text(), budgets: slices.Clone(budgets)}
	var charged []Budget
	return cancellable(ctx,
		func() (*Reservation, error) { return r, r.charge(ctx, deadlineOf(options), &charged) },
		func(*Reservation) { _ = r.refund(context.Background(), charged) })
}

// charge keeps in charged the budgets that have the call, or may have.
func (r *Reservation) charge(ctx context.Context, deadline time.Time, charged *[]Budget) error {
	groups := r.groups()
	decisions := make([]Decision, len(groups))
	refuser := -1
	for i := 0; i < len(groups) && refuser < 0; i++ {
		t := r.router.trip(groups[i][0].Key, Forever)
		var err error
		decisions[i], err = queue(ctx, t, deadline, func(l *line, wait time.Duration) (answer[Decision], error) {
			d, err := ask(l, decisionOn(groups[i]), mallowWords(groups[i], ID(r.id), Wait(wait)))
			return answer[Decision]{d, d.Allowed || d.RetryAfter == Forever}, err
		})
		if decisions[i].Allowed || t.unsure {
			*charged = append(*charged, groups[i]...)
		}
		if err != nil {
			return err
		}
		if !decisions[i].Allowed {
			refuser = i
		}
	}

	if r.Allowed = refuser < 0; !r.Allowed {
		if err := r.refund(ctx, *charged); err != nil {
			return err
		}
		*charged = nil
	}
	usage := map[string][]Usage{}
	for i, group := range groups {
		if !r.Allowed && i != refuser {
			var err error
			decisions[i], err = fetch(ctx, r.router.trip(group[0].Key, Forever), decisionOn(group), mallowWords(group, Peek()))
			if err != nil {
				return err
			}
		}
		r.RetryAfter = max(r.RetryAfter, decisions[i].RetryAfter)
		for _, u := range decisions[i].Limits {
			usage[u.Key] = append(usage[u.Key], u)
		}
	}
	for _, b := range r.budgets {
		r.Limits = append(r.Limits, usage[b.Key]...)
	}
	return nil
}

// groups splits the budgets into those that one command can charge.
func (r *Reservation) groups() (groups [][]Budget) {
	var places []string
	for _, b := range r.budgets {
		place := r.router.place(b.Key)
		i := slices.Index(places, place)
		if i < 0 {
			i, places, groups = len(places), append(places, place), append(groups, nil)
		}
		groups[i] = append(groups[i], b)
	}
	return groups
}

// Settle replaces what the call is charged in one budget, up or down. It changes nothing once the
// call has aged out or been refunded.
func (r *Reservation) Settle(ctx context.Context, key string, amount int64) error {
	i := slices.IndexFunc(r.budgets, func(b Budget) bool { return b.Key == key })
	if i < 0 {
		return fmt.Errorf("expset: the reservation has no budget %q", key)
	}
	if !r.Allowed {
		return errors.New("expset: a refused reservation has nothing to settle")
	}
	if cost, counted := setting[int64]([]Option{r.budgets[i].Amount}, "COST"); counted && cost == 0 && amount != 0 {
		return fmt.Errorf("expset: a cost of 0 is not recorded, so %q cannot be settled", key)
	}
	_, err := cancellable(ctx, func() (bool, error) { return r.settle(ctx, key, amount) }, nil)
	return err
}

// Refund settles every budget at 0.
func (r *Reservation) Refund(ctx context.Context) error {
	_, err := cancellable(ctx, func() (bool, error) { return true, r.refund(ctx, r.budgets) }, nil)
	return err
}

func (r *Reservation) settle(ctx context.Context, key string, amount int64) (bool, error) {
	t := r.router.trip(key, Forever)
	t.until = time.Now().Add(retryTime)
	return fetch(ctx, t, boolean, "EXPSET.SETTLE", key, r.id, amount)
}

func (r *Reservation) refund(ctx context.Context, budgets []Budget) (all error) {
	for _, b := range budgets {
		_, err := r.settle(ctx, b.Key, 0)
		all = errors.Join(all, err)
	}
	return all
}

// Headers returns the HTTP headers RateLimit and RateLimit-Policy, and after a refusal that can
// pass later, Retry-After. The limits are named by their position, so that no key is shown.
func (d Decision) Headers() map[string]string {
	var states, policies []string
	for i, u := range d.Limits {
		state := fmt.Sprintf(`"%d";r=%d`, i+1, u.Remaining())
		if u.ResetAfter != Forever {
			state += ";t=" + wholeSeconds(u.ResetAfter)
		}
		states = append(states, state)
		policies = append(policies, fmt.Sprintf(`"%d";q=%d;w=%s`, i+1, u.Max, wholeSeconds(u.Window)))
	}
	headers := map[string]string{"RateLimit": strings.Join(states, ", "), "RateLimit-Policy": strings.Join(policies, ", ")}
	if !d.Allowed && d.RetryAfter != Forever {
		headers["Retry-After"] = wholeSeconds(d.RetryAfter)
	}
	return headers
}

func wholeSeconds(d time.Duration) string {
	return strconv.FormatInt(int64((d+time.Second-1)/time.Second), 10)
}
