package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/redis/go-redis/v9"

	"expset"
)

func shaped[T any](reply expset.Reply[T], shape func(T) any) (any, error) {
	value, err := reply.Result()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return shape(value), nil
}

func plain[T any](reply expset.Reply[T]) (any, error) {
	return shaped(reply, func(value T) any { return value })
}

func collect(names iter.Seq2[string, error]) (any, error) {
	all := []string{}
	for name, err := range names {
		if err != nil {
			return nil, err
		}
		all = append(all, name)
	}
	return all, nil
}

func (r request) command(ctx context.Context, sets *expset.Client) (any, error) {
	key, member, ttl := r.Key, r.Member, r.TTL.duration()
	switch r.Name {
	case "add":
		return plain(sets.Add(ctx, key, member, ttl, options[expset.AddOption](r)...))
	case "addat":
		at := r.At.time()
		r.At = nil
		return plain(sets.AddAt(ctx, key, member, at, options[expset.AddOption](r)...))
	case "touch":
		return plain(sets.Touch(ctx, key, member, r.Window.duration(), options[expset.TouchOption](r)...))
	case "displace":
		return plain(sets.AddDisplacing(ctx, key, member, ttl, *r.MaxCard))
	case "madd":
		ttls := map[string]time.Duration{}
		for member, ttl := range r.TTLs {
			ttls[member] = ttl.duration()
		}
		return plain(sets.MAdd(ctx, key, ttls))
	case "update":
		return plain(sets.Update(ctx, key, member, *r.Value))
	case "get":
		return plain(sets.Get(ctx, key, member))
	case "mget":
		return plain(sets.MGet(ctx, key, r.Members...))
	case "acquire":
		holder := *r.Holder
		r.Holder = nil
		return plain(sets.Acquire(ctx, key, member, ttl, holder, options[expset.AcquireOption](r)...))
	case "release":
		return plain(sets.Release(ctx, key, member, *r.Holder))
	case "holders":
		return plain(sets.Holders(ctx, key, member))
	case "allow":
		return shaped(sets.Allow(ctx, key, r.limits(), options[expset.AllowOption](r)...), func(v expset.Verdict) any {
			return object{"allowed": v.Allowed, "remaining": v.Remaining, "retry": ms(v.RetryAfter), "reset": ms(v.ResetAfter)}
		})
	case "mallow":
		return shaped(sets.MAllow(ctx, r.budgets(), options[expset.MAllowOption](r)...), func(d expset.Decision) any {
			return object{"allowed": d.Allowed, "retry": ms(d.RetryAfter), "limits": each(d.Limits, func(u expset.Usage) any {
				return object{"used": u.Used, "retry": ms(u.RetryAfter), "next": ms(u.NextAfter), "reset": ms(u.ResetAfter)}
			})}
		})
	case "settle":
		return plain(sets.Settle(ctx, key, *r.Call, r.Amount))
	case "sum":
		return plain(sets.Sum(ctx, key, options[expset.WithinOption](r)...))
	case "card":
		return plain(sets.Card(ctx, key, options[expset.WithinOption](r)...))
	case "rem":
		return plain(sets.Rem(ctx, key, r.Members...))
	case "pop":
		if r.Count != nil {
			return plain(sets.PopN(ctx, key, *r.Count))
		}
		return plain(sets.Pop(ctx, key))
	case "randmember":
		if r.Count != nil {
			return plain(sets.RandMemberN(ctx, key, *r.Count))
		}
		return plain(sets.RandMember(ctx, key))
	case "members":
		return plain(sets.Members(ctx, key, options[expset.MembersOption](r)...))
	case "entries":
		return shaped(sets.Entries(ctx, key), func(entries []expset.Entry) any {
			return each(entries, func(e expset.Entry) any {
				return object{"member": e.Name, "ttl": ms(e.TTL), "value": orNull(e.Value, e.HasValue)}
			})
		})
	case "ismember":
		return plain(sets.IsMember(ctx, key, member))
	case "mismember":
		return plain(sets.MIsMember(ctx, key, r.Members...))
	case "pttl":
		return shaped(sets.TTL(ctx, key, member), func(d time.Duration) any { return ms(d) })
	case "pexpiretime":
		return shaped(sets.ExpireTime(ctx, key, member), func(t time.Time) any {
			if t.Equal(expset.Never) {
				return -1
			}
			return t.UnixMilli()
		})
	case "scan":
		return collect(sets.Scan(ctx, key, options[expset.ScanOption](r)...))
	case "scankeys":
		return collect(sets.ScanKeys(ctx, options[expset.ScanOption](r)...))
	case "inter":
		return plain(sets.Inter(ctx, r.Keys...))
	case "union":
		return plain(sets.Union(ctx, r.Keys...))
	case "diff":
		return plain(sets.Diff(ctx, r.Keys...))
	case "intercard":
		var limit int64
		_ = json.Unmarshal(r.Limit, &limit) // Absent is 0.
		return plain(sets.InterCard(ctx, limit, r.Keys...))
	case "snapshot":
		return shaped(sets.Snapshot(ctx, key, *r.Feed), func(s expset.Snapshot) any {
			return object{"id": s.ID, "epoch": s.Epoch, "members": values(s.Members)}
		})
	case "feedcheck":
		return plain(sets.FeedCheck(ctx, each(r.Feeds, func(f [3]any) expset.Position {
			return expset.Position{Feed: f[0].(string), Epoch: int64(f[1].(float64)), ID: f[2].(string)}
		})...))
	case "waiters":
		return shaped(sets.Waiters(ctx, key, options[expset.CountOption](r)...), func(waiters []expset.Waiter) any {
			return each(waiters, func(w expset.Waiter) any {
				return object{
					"command": w.Command, "member": unlessZero(w.Member), "holder": unlessZero(w.Holder),
					"value": orNull(w.Value, w.HasValue), "maxcard": unlessZero(w.MaxCard), "id": unlessZero(w.ID),
					"amount": orNull(w.Amount, w.Command == "mallow"), "waited": ms(w.Waited), "remaining": ms(w.Remaining),
				}
			})
		})
	case "info":
		return shaped(sets.Info(ctx, key), func(i expset.Info) any {
			return object{"kind": i.Kind, "window": ms(i.Window), "live": i.Live, "persistent": i.Persistent}
		})
	case "rule":
		return shaped(sets.Rule(ctx, key), func(r expset.Rule) any {
			return object{"number": r.Number, "feed": unlessZero(r.Feed), "stream": unlessZero(r.Stream), "links": r.Links}
		})
	}
	return nil, fmt.Errorf("unknown command %q", r.Name)
}
