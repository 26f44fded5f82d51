package expset

import (
	"context"
	"time"
)

// Outcome is the answer to an ACQUIRE or an MALLOW that names an inbox.
type Outcome struct {
	Waiting  bool     // the answer will come as a message
	Token    int64    // of an ACQUIRE, or 0 if it was refused
	Decision Decision // of an MALLOW; in a message its limits have only the server's numbers
}

// Message is one message from an inbox. Its Kind says which fields it has. Skip unknown kinds.
type Message struct {
	Kind, Key  string
	Members    []Entry // "snapshot"
	Change             // "joined", "updated", "removed", "expired" and "trimmed"; Member also for "acquire"
	Outcome            // "acquire" and "mallow"
	Holder, ID string
	Waited     time.Duration
	Err        error // "ended", and a wait that failed
}

func outcome(d *decoder, raw any) Outcome {
	switch raw := raw.(type) {
	case nil:
		return Outcome{}
	case string:
		return Outcome{Waiting: raw == "WAITING"}
	case int64:
		return Outcome{Token: raw}
	}
	return Outcome{Decision: decision(d, raw)}
}

func message(d *decoder, raw any) Message {
	f := tuple(d, raw, 6)
	m := Message{Kind: text(d, f[0]), Key: text(d, f[1])}
	answer := func(reply, waited any) {
		if failure, failed := reply.(string); failed {
			m.Err = serverError(failure)
		}
		m.Outcome, m.Waited = outcome(d, reply), duration(d, waited)
	}
	switch m.Kind {
	case "snapshot":
		m.Members = entries(withValue)(d, f[2])
	case "joined", "updated", "removed", "expired", "trimmed":
		m.Change = Change{Event(m.Kind), text(d, f[2]), textOrEmpty(d, f[3]), f[3] != nil, "", instant(d, f[4])}
		if m.Event != Joined && m.Event != Updated {
			m.Event, m.Reason = Left, m.Kind
		}
	case "ended":
		m.Err = serverError(text(d, f[2]))
	case "acquire":
		m.Member, m.Holder = text(d, f[2]), text(d, f[3])
		answer(f[4], f[5])
	case "mallow":
		m.ID = text(d, f[2])
		answer(f[3], f[4])
	}
	return m
}

// Inbox opens an inbox for a [Conn], and replies with its name. The helpers manage their own.
func (c Commands) Inbox(ctx context.Context) Reply[string] {
	return sendAt(ctx, c, 0, text, "EXPSET.INBOX")
}

// Receive replies with the messages so far, on the [Conn] that opened the inbox. It waits up to
// wait for the first, which must be less than the go-redis client's ReadTimeout.
func (c Commands) Receive(ctx context.Context, inbox string, wait time.Duration) Reply[[]Message] {
	return sendAt(ctx, c, 0, listOf(message), "EXPSET.RECEIVE", inbox, Wait(wait))
}

// WatchKey has a snapshot of a set, and then its changes, sent to an inbox. Most programs want
// [Client.Watch].
func (c Commands) WatchKey(ctx context.Context, key, inbox string) Reply[string] {
	return send(ctx, c, text, "EXPSET.WATCH", key, inbox)
}

// UnwatchKey ends that, and replies whether the inbox was watching the key.
func (c Commands) UnwatchKey(ctx context.Context, key, inbox string) Reply[bool] {
	return send(ctx, c, boolean, "EXPSET.UNWATCH", key, inbox)
}

// AcquireWithInbox is Acquire, but does not block while it waits. It needs [Wait].
func (c Commands) AcquireWithInbox(ctx context.Context, key, member string, ttl time.Duration, holder, inbox string, options ...AcquireOption) Reply[Outcome] {
	return send(ctx, c, outcome, "EXPSET.ACQUIRE", key, member, ttl, holder, options, "INBOX", inbox)
}

// MAllowWithInbox is MAllow, but does not block while it waits. It needs [ID] and [Wait].
func (c Commands) MAllowWithInbox(ctx context.Context, budgets []Budget, inbox string, options ...MAllowOption) Reply[Outcome] {
	return sendAt(ctx, c, 2, func(d *decoder, raw any) Outcome {
		o := outcome(d, raw)
		o.Decision = o.Decision.about(budgets)
		return o
	}, mallowWords(budgets, options, "INBOX", inbox))
}
