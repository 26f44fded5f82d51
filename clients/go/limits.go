package expset

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// Limit allows at most Max in any Window.
type Limit struct {
	Max    int64
	Window time.Duration
}

// Budget is one key's part in a call.
type Budget struct {
	Key    string
	Amount Amount // a Cost or a Weight; Cost(1) if left out
	Limits []Limit
	Name   string // for the headers, in printable ASCII; budget1, budget2 and so on if left out
}

func (b Budget) nameAt(index int) string { return cmp.Or(b.Name, "budget"+strconv.Itoa(index+1)) }

// Verdict is Allow's answer.
type Verdict struct {
	Allowed    bool
	Remaining  int64         // under the tightest limit
	RetryAfter time.Duration // Forever if the call can never pass
	ResetAfter time.Duration // until all the windows are empty
}

// Decision is MAllow's answer.
type Decision struct {
	Allowed    bool
	RetryAfter time.Duration // Forever if the call can never pass
	Limits     []Usage       // one for each limit, in the order given
}

// Usage is the state of one limit after a call.
type Usage struct {
	Limit
	Key        string
	Name       string // in the headers
	Used       int64
	RetryAfter time.Duration // this limit's own wait
	NextAfter  time.Duration // until its oldest call ages out
	ResetAfter time.Duration // until its newest call ages out
}

// Remaining is the room left under the limit.
func (u Usage) Remaining() int64 { return max(0, u.Max-u.Used) }

// Allow passes a call through all of a key's limits, or none. It takes [Cost] or [Weight], [Peek]
// or [Force], and [ID].
func (c Commands) Allow(ctx context.Context, key string, limits []Limit, options ...AllowOption) Reply[Verdict] {
	return send(ctx, c, func(d *decoder, raw any) Verdict {
		parts := tuple(d, raw, 4)
		return Verdict{boolean(d, parts[0]), integer(d, parts[1]), duration(d, parts[2]), duration(d, parts[3])}
	}, "EXPSET.ALLOW", key, limits, options)
}

// MAllow charges a call to all the budgets, or none. It takes [ID], and [Peek], [Force] or [Wait].
// In a cluster the keys must share a slot. Most programs want [Client.Reserve].
func (c Commands) MAllow(ctx context.Context, budgets []Budget, options ...MAllowOption) Reply[Decision] {
	if wait := setting[time.Duration](options, "WAIT"); wait > 0 && c.client != nil && len(budgets) > 0 {
		call := budgetCall(budgets, cmp.Or(setting[string](options, "ID"), randomHex(16)), only(options, "PEEK", "FORCE"))
		outcome, err := c.client.waitFor(ctx, call, wait)
		return replyOf(outcome.Decision.about(budgets), err)
	}
	decode := func(d *decoder, raw any) Decision { return decision(d, raw).about(budgets) }
	return sendAt(ctx, c, 2, decode, mallowWords(budgets, options))
}

func mallowWords(budgets []Budget, options ...any) []any {
	var keys, clauses []any
	for _, b := range budgets {
		keys, clauses = append(keys, b.Key), append(clauses, cmp.Or(b.Amount, Cost(1)), b.Limits)
	}
	return []any{"EXPSET.MALLOW", len(keys), keys, options, clauses}
}

func decision(d *decoder, raw any) Decision {
	parts := tuple(d, raw, 3)
	decision := Decision{Allowed: boolean(d, parts[0]), RetryAfter: duration(d, parts[1])}
	for _, row := range rows(d, parts[2], 4) {
		decision.Limits = append(decision.Limits, Usage{
			Used: used(d, row[0]), RetryAfter: duration(d, row[1]), NextAfter: duration(d, row[2]), ResetAfter: duration(d, row[3]),
		})
	}
	return decision
}

// about adds what the server's reply leaves out: which limit each usage is of.
func (d Decision) about(budgets []Budget) Decision {
	rest := d.Limits
	for i, b := range budgets {
		for j, limit := range b.Limits[:min(len(b.Limits), len(rest))] {
			u := &rest[0]
			u.Limit, u.Key, u.Name, rest = limit, b.Key, b.nameAt(i), rest[1:]
			if len(b.Limits) > 1 {
				u.Name += "-" + strconv.Itoa(j+1)
			}
		}
	}
	return d
}

// Headers returns the HTTP headers RateLimit and RateLimit-Policy, and after a refusal that can
// pass later, Retry-After. They show no key.
func (d Decision) Headers() map[string]string {
	seconds := func(d time.Duration) int64 { return int64(math.Ceil(d.Seconds())) }
	var states, policies []string
	for _, u := range d.Limits {
		if u.NextAfter == Forever {
			u.NextAfter = u.Window
		}
		states = append(states, fmt.Sprintf("%q;r=%d;t=%d", u.Name, u.Remaining(), seconds(u.NextAfter)))
		policies = append(policies, fmt.Sprintf("%q;q=%d;w=%d", u.Name, u.Max, seconds(u.Window)))
	}
	headers := map[string]string{}
	if states != nil {
		headers["RateLimit"], headers["RateLimit-Policy"] = strings.Join(states, ", "), strings.Join(policies, ", ")
	}
	if !d.Allowed && d.RetryAfter != Forever {
		headers["Retry-After"] = fmt.Sprint(max(1, seconds(d.RetryAfter)))
	}
	return headers
}

// used caps a debt that is too big for an int64.
func used(d *decoder, raw any) int64 {
	if n, ok := raw.(int64); ok || bigInteger(d, raw) == nil {
		return n
	}
	return math.MaxInt64
}

// Settle replaces the cost or weight of the call with that ID, and replies whether the key has it.
// An amount of 0 is a refund.
func (c Commands) Settle(ctx context.Context, key, id string, amount int64) Reply[bool] {
	return send(ctx, c, boolean, "EXPSET.SETTLE", key, id, amount)
}

// Sum replies with the weight of the live calls, which can be past an int64. It takes [Within].
func (c Commands) Sum(ctx context.Context, key string, options ...WithinOption) Reply[*big.Int] {
	return send(ctx, c, bigInteger, "EXPSET.SUM", key, options)
}
