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
	Key          string
	Limits       [][2]int64
	Cost, Weight *int64
}

type request struct {
	budget
	ID, Of, Port, DB, Rooms                                int
	Op, Name, Topology, Username, Password, Member, Prefix string
	TTL, Window, Timeout, For                              millis
	Slots, Amount                                          int64
	NX, XX, GT, LT, Trim, Peek, Force, Rev, Rejoin, Fail   bool
	Value, Holder, Call, Match, Feed                       *string
	At, Wait, Within, Linger                               *millis
	MaxCard, Count                                         *int64
	Replicas                                               *int
	Members, Keys                                          []string
	TTLs                                                   map[string]millis
	Budgets                                                []budget
	Feeds                                                  [][3]any
	Limit                                                  json.RawMessage
}

func given[T any](value *T, option func(T) expset.Option) expset.Option {
	if value == nil {
		return expset.Option{}
	}
	return option(*value)
}

func timed(value *millis, option func(time.Duration) expset.Option) expset.Option {
	return given(value, func(m millis) expset.Option { return option(m.duration()) })
}

func (r request) options() []expset.Option {
	options := []expset.Option{
		given(r.Value, expset.Value), given(r.Holder, expset.Holder), given(r.Call, expset.ID),
		given(r.Match, expset.Match), given(r.Feed, expset.Feed), given(r.MaxCard, expset.MaxCard),
		given(r.Count, expset.Count), given(r.Replicas, expset.Replicas),
		given(r.Cost, expset.Cost), given(r.Weight, expset.Weight),
		given(r.At, func(m millis) expset.Option { return expset.At(m.time()) }),
		timed(r.Wait, expset.Wait), timed(r.Within, expset.Within), timed(r.Linger, expset.Linger),
	}
	flags := []func() expset.Option{
		expset.NX, expset.XX, expset.GT, expset.LT, expset.Trim, expset.Peek, expset.Force, expset.Rev, expset.Rejoin,
	}
	for i, set := range []bool{r.NX, r.XX, r.GT, r.LT, r.Trim, r.Peek, r.Force, r.Rev, r.Rejoin} {
		if set {
			options = append(options, flags[i]())
		}
	}
	if page := [2]int64{}; json.Unmarshal(r.Limit, &page) == nil {
		options = append(options, expset.Page(page[0], page[1]))
	}
	return options
}

func (b budget) limits() []expset.Limit {
	return each(b.Limits, func(l [2]int64) expset.Limit { return expset.Limit{Max: l[0], Window: millis(l[1]).duration()} })
}

func (r request) budgets() []expset.Budget {
	return each(r.Budgets, func(b budget) expset.Budget {
		amount := given(b.Cost, expset.Cost)
		if b.Weight != nil {
			amount = expset.Weight(*b.Weight)
		}
		return expset.Budget{Key: b.Key, Amount: amount, Limits: b.limits()}
	})
}

func each[A, B any](items []A, convert func(A) B) []B {
	converted := make([]B, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func orNull(text string, present bool) any {
	if !present {
		return nil
	}
	return text
}

func values(entries []expset.Entry) object {
	byName := object{}
	for _, e := range entries {
		byName[e.Name] = orNull(e.Value, e.HasValue)
	}
	return byName
}
