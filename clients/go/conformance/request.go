package main

import (
	"encoding/json"
	"time"

	"expset"
)

type millis int64

func (m millis) duration() time.Duration {
	if m == -1 {
		return expset.Forever
	}
	return time.Duration(m) * time.Millisecond
}

func (m millis) time() time.Time {
	if m == -1 {
		return expset.Never
	}
	return time.UnixMilli(int64(m))
}

func ms(d time.Duration) int64 {
	if d == expset.Forever {
		return -1
	}
	return d.Milliseconds()
}

type budget struct {
	Key, Name    string
	Limits       [][2]int64
	Cost, Weight *int64
}

type request struct {
	budget
	ID, Of, Port, DB, Rooms                              int
	Op, Topology, Username, Password, CA, Member, Prefix string
	SentinelPassword                                     string  `json:"sentinel_password"`
	WhenDown                                             string  `json:"when_down"`
	DefaultTimeout                                       millis  `json:"default_timeout"`
	AtLeast                                              *millis `json:"at_least"`
	AtMost                                               *millis `json:"at_most"`
	Amounts                                              map[string]int64
	Try, Observe                                         bool
	TTL, Window, Timeout, For                            millis
	Slots, Amount                                        int64
	NX, XX, GT, LT, Trim, Peek, Force, Rev, Rejoin, Fail bool
	Value, Holder, Call, Match, Feed                     *string
	At, Wait, Within, Linger                             *millis
	MaxCard, Count                                       *int64
	Replicas                                             *int
	Members, Keys                                        []string
	TTLs                                                 map[string]millis
	Budgets                                              []budget
	Feeds                                                [][3]any
	Limit                                                json.RawMessage
}

func given[T, O any](value *T, option func(T) O) any {
	if value == nil {
		return nil
	}
	return option(*value)
}

func timed[O any](value *millis, option func(time.Duration) O) any {
	return given(value, func(m millis) O { return option(m.duration()) })
}

func flag(set bool, option any) any {
	if !set {
		return nil
	}
	return option
}

// options returns the request's options, as the kind that a method takes.
func options[O any](r request) (all []O) {
	var page [2]int64
	paged := json.Unmarshal(r.Limit, &page) == nil
	for _, option := range []any{
		given(r.Value, expset.Value), given(r.Holder, expset.Holder), given(r.Call, expset.ID),
		given(r.Match, expset.Match), given(r.MaxCard, expset.MaxCard), given(r.Count, expset.Count),
		given(r.Replicas, expset.Replicas), given(r.Cost, expset.Cost), given(r.Weight, expset.Weight),
		given(r.At, func(m millis) any { return expset.At(m.time()) }),
		timed(r.Wait, expset.Wait), timed(r.Within, expset.Within), timed(r.Linger, expset.Linger),
		timed(r.AtLeast, expset.AtLeast), timed(r.AtMost, expset.AtMost),
		flag(r.NX, expset.NX()), flag(r.XX, expset.XX()), flag(r.GT, expset.GT()), flag(r.LT, expset.LT()),
		flag(r.Trim, expset.Trim()), flag(r.Peek, expset.Peek()), flag(r.Force, expset.Force()),
		flag(r.Rev, expset.Rev()), flag(r.Rejoin, expset.Rejoin()), flag(paged, expset.Page(page[0], page[1])),
		flag(r.Timeout != 0, expset.Timeout(r.Timeout.duration())),
		flag(r.WhenDown == "allow", expset.WhenDown(expset.Allow)), flag(r.WhenDown == "refuse", expset.WhenDown(expset.Refuse)),
	} {
		if option != nil {
			all = append(all, option.(O))
		}
	}
	return all
}

func (b budget) limits() []expset.Limit {
	return each(b.Limits, func(l [2]int64) expset.Limit { return expset.Limit{Max: l[0], Window: millis(l[1]).duration()} })
}

func (r request) budgets() []expset.Budget {
	return each(r.Budgets, func(b budget) expset.Budget {
		amount, _ := given(b.Cost, expset.Cost).(expset.Amount)
		if b.Weight != nil {
			amount = expset.Weight(*b.Weight)
		}
		return expset.Budget{Key: b.Key, Amount: amount, Limits: b.limits(), Name: b.Name}
	})
}

func each[A, B any](items []A, convert func(A) B) []B {
	converted := make([]B, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func orNull(value any, present bool) any { return flag(present, value) }

func unlessZero[T comparable](value T) any { return orNull(value, value != *new(T)) }

func values(entries []expset.Entry) object {
	byName := object{}
	for _, e := range entries {
		byName[e.Name] = orNull(e.Value, e.HasValue)
	}
	return byName
}
