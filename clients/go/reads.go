package expset

import (
	"context"
	"time"
)

// Entry is a member or a holder. What its method does not fetch is zero.
type Entry struct {
	Name     string
	Value    string
	HasValue bool // tells an empty value from none
	TTL      time.Duration
	Time     time.Time // the deadline, or in a window set when it was last seen
}

type column func(*decoder, any, *Entry)

func withTTL(d *decoder, raw any, e *Entry)   { e.TTL = duration(d, raw) }
func withTime(d *decoder, raw any, e *Entry)  { e.Time = instant(d, raw) }
func withValue(d *decoder, raw any, e *Entry) { e.Value, e.HasValue = textOrEmpty(d, raw), raw != nil }

func entries(columns ...column) func(*decoder, any) []Entry {
	return func(d *decoder, raw any) []Entry {
		table := rows(d, raw, 1+len(columns))
		list := make([]Entry, len(table))
		for i, row := range table {
			list[i].Name = text(d, row[0])
			for j, read := range columns {
				read(d, row[1+j], &list[i])
			}
		}
		return list
	}
}

// Get replies with a member's value, or redis.Nil if it is not live or has none.
func (c Commands) Get(ctx context.Context, key, member string) Reply[string] {
	return send(ctx, c, text, "EXPSET.GET", key, member)
}

// MGet replies with each member's value, or nil.
func (c Commands) MGet(ctx context.Context, key string, members ...string) Reply[[]*string] {
	return send(ctx, c, listOf(textOrNil), "EXPSET.MGET", key, members)
}

// Members lists the live members, due soonest first. It takes [Rev], [Within] and [Page].
func (c Commands) Members(ctx context.Context, key string, options ...MembersOption) Reply[[]string] {
	return send(ctx, c, texts, "EXPSET.MEMBERS", key, options)
}

// Entries is Members with each Value and TTL.
func (c Commands) Entries(ctx context.Context, key string, options ...MembersOption) Reply[[]Entry] {
	return send(ctx, c, entries(withTTL, withValue), "EXPSET.MEMBERS", key, options, "WITHPTTL", "WITHVALUES")
}

// EntriesWithTime is Members with each Value and Time.
func (c Commands) EntriesWithTime(ctx context.Context, key string, options ...MembersOption) Reply[[]Entry] {
	return send(ctx, c, entries(withTime, withValue), "EXPSET.MEMBERS", key, options, "WITHPTIME", "WITHVALUES")
}

// Holders lists a member's live holders, due soonest first.
func (c Commands) Holders(ctx context.Context, key, member string) Reply[[]string] {
	return send(ctx, c, texts, "EXPSET.HOLDERS", key, member)
}

// HolderEntries is Holders with each TTL.
func (c Commands) HolderEntries(ctx context.Context, key, member string) Reply[[]Entry] {
	return send(ctx, c, entries(withTTL), "EXPSET.HOLDERS", key, member, "WITHPTTL")
}

// HolderEntriesWithTime is Holders with each Time.
func (c Commands) HolderEntriesWithTime(ctx context.Context, key, member string) Reply[[]Entry] {
	return send(ctx, c, entries(withTime), "EXPSET.HOLDERS", key, member, "WITHPTIME")
}

// Card counts the live members. It takes [Within].
func (c Commands) Card(ctx context.Context, key string, options ...WithinOption) Reply[int64] {
	return send(ctx, c, integer, "EXPSET.CARD", key, options)
}

// IsMember replies whether a member is live.
func (c Commands) IsMember(ctx context.Context, key, member string) Reply[bool] {
	return send(ctx, c, boolean, "EXPSET.ISMEMBER", key, member)
}

// MIsMember replies whether each member is live.
func (c Commands) MIsMember(ctx context.Context, key string, members ...string) Reply[[]bool] {
	return send(ctx, c, listOf(boolean), "EXPSET.MISMEMBER", key, members)
}

// TTL replies with the time that a member has left, [Forever], or redis.Nil if it is not live.
func (c Commands) TTL(ctx context.Context, key, member string) Reply[time.Duration] {
	return send(ctx, c, live(duration), "EXPSET.PTTL", key, member)
}

// ExpireTime replies with a member's deadline, [Never], or redis.Nil if it is not live.
func (c Commands) ExpireTime(ctx context.Context, key, member string) Reply[time.Time] {
	return send(ctx, c, live(instant), "EXPSET.PEXPIRETIME", key, member)
}

// RandMember replies with a random live member, or redis.Nil.
func (c Commands) RandMember(ctx context.Context, key string) Reply[string] {
	return send(ctx, c, text, "EXPSET.RANDMEMBER", key)
}

// RandMemberN replies with up to count members. A negative count allows repeats.
func (c Commands) RandMemberN(ctx context.Context, key string, count int64) Reply[[]string] {
	return send(ctx, c, texts, "EXPSET.RANDMEMBER", key, count)
}

// RandEntries is RandMemberN with values.
func (c Commands) RandEntries(ctx context.Context, key string, count int64) Reply[[]Entry] {
	return send(ctx, c, entries(withValue), "EXPSET.RANDMEMBER", key, count, "WITHVALUES")
}

// Inter lists the members that are live in every set.
func (c Commands) Inter(ctx context.Context, keys ...string) Reply[[]string] {
	return sendCounted(ctx, c, texts, "EXPSET.INTER", keys)
}

// InterCard counts them, and stops at limit unless that is 0.
func (c Commands) InterCard(ctx context.Context, limit int64, keys ...string) Reply[int64] {
	return sendCounted(ctx, c, integer, "EXPSET.INTERCARD", keys, "LIMIT", limit)
}

// Union lists the members that are live in any set.
func (c Commands) Union(ctx context.Context, keys ...string) Reply[[]string] {
	return sendCounted(ctx, c, texts, "EXPSET.UNION", keys)
}

// Diff lists the members that are live in the first set and in no other.
func (c Commands) Diff(ctx context.Context, keys ...string) Reply[[]string] {
	return sendCounted(ctx, c, texts, "EXPSET.DIFF", keys)
}
