package expset

import (
	"context"
	"time"
)

// Info describes a set.
type Info struct {
	Source     string // "header", "rule" or "preview"
	Kind       string // "deadline" or "window"
	Unit       string // of the scores: "s", "ms" or "us"
	Window     time.Duration
	Live       int64
	Expired    int64 // not yet evicted
	Persistent int64
	NextExpiry time.Duration // Forever if no member expires
}

// Info describes a set, or replies redis.Nil. It takes [AdoptDeadline] or [AdoptWindow].
func (c Commands) Info(ctx context.Context, key string, options ...InfoOption) Reply[Info] {
	return send(ctx, c, func(d *decoder, raw any) Info {
		f := fields(d, raw)
		return Info{
			Source:     text(d, f["source"]),
			Kind:       text(d, f["kind"]),
			Unit:       text(d, f["unit"]),
			Window:     duration(d, f["window_ms"]),
			Live:       integer(d, f["live"]),
			Expired:    integer(d, f["expired"]),
			Persistent: integer(d, f["persistent"]),
			NextExpiry: duration(d, f["next_expiry_ms"]),
		}
	}, "EXPSET.INFO", key, options)
}

// Rule is one of the server's rules, with its names as they are for one key. A name is empty if
// the rule has none.
type Rule struct {
	Number int64
	Text   string
	Stream string
	Feed   string
	Links  []string
}

// Rule replies with the rule that decides for a key, which need not exist, or redis.Nil.
func (c Commands) Rule(ctx context.Context, key string) Reply[Rule] {
	return send(ctx, c, rule, "EXPSET.RULE", key)
}

func rule(d *decoder, raw any) Rule {
	f := fields(d, raw)
	return Rule{
		Number: integer(d, f["number"]),
		Text:   text(d, f["rule"]),
		Stream: textOrEmpty(d, f["stream"]),
		Feed:   textOrEmpty(d, f["feed"]),
		Links:  listOf(textOrEmpty)(d, f["links"]),
	}
}

// Waiter is a call that waits on a key. Fields that do not apply are zero.
type Waiter struct {
	Command               string // "acquire" or "mallow"
	Member, Holder, Value string
	HasValue              bool // tells an empty value from none
	MaxCard               int64
	ID                    string
	Amount                int64 // the cost or weight on this key
	Waited, Remaining     time.Duration
}

// Waiters lists who waits on a key, oldest first. It takes [Count].
func (c Commands) Waiters(ctx context.Context, key string, options ...CountOption) Reply[[]Waiter] {
	return send(ctx, c, listOf(func(d *decoder, raw any) Waiter {
		f := fields(d, raw)
		w := Waiter{
			Command:   text(d, f["command"]),
			Member:    textOrEmpty(d, f["member"]),
			Holder:    textOrEmpty(d, f["holder"]),
			Value:     textOrEmpty(d, f["value"]),
			HasValue:  f["value"] != nil,
			ID:        textOrEmpty(d, f["id"]),
			Waited:    duration(d, f["waited_ms"]),
			Remaining: duration(d, f["remaining_ms"]),
		}
		w.MaxCard, _ = f["maxcard"].(int64)
		w.Amount, _ = f["amount"].(int64)
		return w
	}), "EXPSET.WAITERS", key, options)
}

// Help replies with each command's syntax and summary.
func (c Commands) Help(ctx context.Context) Reply[[]string] {
	return sendAt(ctx, c, 0, texts, "EXPSET.HELP")
}

// Position is a place in a feed.
type Position struct {
	Feed  string
	Epoch int64
	ID    string
}

// Snapshot is a set's members with their values. The feed's entries after ID bring it up to date.
type Snapshot struct {
	Position
	Members []Entry
}

// Snapshot lists a set as its feed has told it. Most programs want [Client.Watch].
func (c Commands) Snapshot(ctx context.Context, key, feed string) Reply[Snapshot] {
	return send(ctx, c, func(d *decoder, raw any) Snapshot {
		parts := tuple(d, raw, 3)
		return Snapshot{Position{feed, integer(d, parts[2]), text(d, parts[0])}, entries(withValue)(d, parts[1])}
	}, "EXPSET.SNAPSHOT", key, feed, "WITHVALUES", "WITHEPOCH")
}

// FeedCheck replies, for each position, whether a reader who goes on from there misses nothing.
func (c Commands) FeedCheck(ctx context.Context, positions ...Position) Reply[[]bool] {
	var feeds []string
	var places []any
	for _, p := range positions {
		feeds, places = append(feeds, p.Feed), append(places, p.Epoch, p.ID)
	}
	return sendCounted(ctx, c, listOf(boolean), "EXPSET.FEEDCHECK", feeds, places)
}
