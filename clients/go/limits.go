package expset

import (
	"context"
	"math/big"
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
	Amount Option // a Cost or a Weight; Cost(1) if left out
	Limits []Limit
}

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
	Used       int64
	RetryAfter time.Duration // this limit's own wait
	NextAfter  time.Duration // until its oldest call ages out
	ResetAfter time.Duration // until its newest call ages out
}

// Remaining is the room left under the limit.
func (u Usage) Remaining() int64 { return max(0, u.Max-u.Used) }

// Allow passes a call through all of a key's limits, or none. It takes [Cost] or [Weight], [Peek]
// or [Force], and [ID].
func (c Commands) Allow(ctx context.Context, key string, limits []Limit, options ...Option) Reply[Verdict] {
	return send(ctx, c, func(d *decoder, raw any) Verdict {
		parts := tuple(d, raw, 4)
		return Verdict{boolean(d, parts[0]), integer(d, parts[1]), duration(d, parts[2]), duration(d, parts[3])}
	}, "EXPSET.ALLOW", key, limits, options)
}

// MAllow charges a call to all the budgets, or none. It takes [ID], and [Peek], [Force] or [Wait].
// In a cluster the keys must share a slot. Most programs want [Client.Reserve].
func (c Commands) MAllow(ctx context.Context, budgets []Budget, options ...Option) Reply[Decision] {
	parts := mallowWords(budgets, options...)
	if wait, waits := setting[time.Duration](options, "WAIT"); waits && c.router != nil && len(budgets) > 0 {
		return sendWaiting(ctx, c.router, budgets[0].Key, wait, decisionOn(budgets), parts)
	}
	return sendAt(ctx, c, 2, decisionOn(budgets), parts)
}

func mallowWords(budgets []Budget, options ...Option) []any {
	var keys, clauses []any
	for _, b := range budgets {
		if b.Amount.name == "" {
			b.Amount = Cost(1)
		}
		keys, clauses = append(keys, b.Key), append(clauses, b.Amount, b.Limits)
	}
	return []any{"EXPSET.MALLOW", len(keys), keys, options, clauses}
}

func decisionOn(budgets []Budget) func(*decoder, any) Decision {
	return func(d *decoder, raw any) Decision {
		parts := tuple(d, raw, 3)
		decision := Decision{Allowed: boolean(d, parts[0]), RetryAfter: duration(d, parts[1])}
		table := rows(d, parts[2], 4)
		for _, b := range budgets {
			for _, limit := range b.Limits {
				row := make([]any, 4)
				if i := len(decision.Limits); i < len(table) {
					row = table[i]
				}
				decision.Limits = append(decision.Limits, Usage{
					limit, b.Key, used(d, row[0]), duration(d, row[1]), duration(d, row[2]), duration(d, row[3]),
				})
			}
		}
		return decision
	}
}

// used caps a debt that is too big for an int64.
func used(d *decoder, raw any) int64 {
	if n, ok := raw.(int64); ok || bigInteger(d, raw) == nil {
		return n
	}
	return 1<<63 - 1
}

// Settle replaces the cost or weight of the call with that ID, and replies whether the key has it.
// An amount of 0 is a refund.
func (c Commands) Settle(ctx context.Context, key, id string, amount int64) Reply[bool] {
	return send(ctx, c, boolean, "EXPSET.SETTLE", key, id, amount)
}

// Sum replies with the weight of the live calls, which can be past an int64. It takes [Within].
func (c Commands) Sum(ctx context.Context, key string, options ...Option) Reply[*big.Int] {
	return send(ctx, c, bigInteger, "EXPSET.SUM", key, options)
}
