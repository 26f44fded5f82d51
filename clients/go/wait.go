package expset

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"time"
)

// A waitName tells which call a message answers.
type waitName struct{ key, member, holder, id string }

// A call asks for a lease or for budgets. It names its caller, so a second try is a repeat.
type call struct {
	waitName
	words func(waiting ...any) []any
	undo  [][]any       // the commands that end its wait and its grant alike
	lasts time.Duration // how long those are worth trying
}

func leaseCall[O any](key, member string, ttl time.Duration, holder string, options []O) call {
	acquire := func(waiting ...any) []any {
		return words("EXPSET.ACQUIRE", key, member, ttl, holder, only(options, "MAXCARD", "VALUE"), waiting)
	}
	return call{waitName{key, member, holder, ""}, acquire, [][]any{{"EXPSET.RELEASE", key, member, holder}}, ttl}
}

func budgetCall(budgets []Budget, id string, options any) call {
	mallow := func(waiting ...any) []any { return words(mallowWords(budgets, ID(id), options, waiting)) }
	var refunds [][]any
	for _, b := range budgets {
		refunds = append(refunds, []any{"EXPSET.SETTLE", b.Key, id, 0})
	}
	return call{waitName{budgets[0].Key, "", "", id}, mallow, refunds, backgroundTime}
}

func randomHex(bytes int) string {
	random := make([]byte, bytes)
	_, _ = rand.Read(random) // It never fails.
	return hex.EncodeToString(random)
}

func (o Outcome) granted() bool { return o.Token != 0 || o.Decision.Allowed }

const errMigrating = serverError("TRYAGAIN the key is moving to another node")

// ask makes a call, which may stand in line until wait has passed since the retry began. A grant
// was made no earlier than start.
func (r *retry) ask(c call, wait time.Duration) (answer Outcome, start moment, err error) {
	until := r.began.Add(min(wait, century))
	var in *inbox
	var firstSent moment
	var messages chan Message
	forget := func() {}
	defer func() { forget() }()

	send := func(n *node, waiting ...any) error {
		try := &request{words: c.words(waiting...)}
		err := r.send(n.commands, try)
		if err == nil {
			start = try.sent
			answer, err = replyAs(try, outcome)
		}
		return err
	}
	err = r.run(func(n *node) error {
		left := time.Until(until)
		if left < time.Millisecond || r.asking {
			err := send(n)
			if err == nil && left >= time.Millisecond && !answer.granted() && answer.Decision.RetryAfter != Forever {
				r.extend(until)
				return errMigrating
			}
			return err
		}

		current, err := n.inbox(r.ctx)
		if err != nil {
			return err
		}
		if current != in {
			// The message can come before the reply.
			forget()
			in, firstSent, messages = current, now(), make(chan Message, 1)
			forget = in.expect(c.waitName, messages)
		}
		if left = max(time.Until(until), time.Millisecond); left > century/10 {
			left = Forever
		}
		if err := send(n, Wait(left), "INBOX", in.name); err != nil || !answer.Waiting {
			return in.explain(err)
		}

		r.extend(until)
		r.backoff = backoff{failures: min(r.failures, 1)}
		select {
		case m := <-messages:
			answer, start = m.Outcome, firstSent.add(m.Waited)
			return m.Err
		case <-in.ctx.Done():
			err = context.Cause(in.ctx)
		case <-r.ctx.Done():
			err = r.ctx.Err()
		}
		r.uncertain = true
		return err
	})
	return answer, start, err
}

// abandon gives back whatever the server may have granted to a call that has failed with err.
func (r *retry) abandon(c call, err error) {
	var all []<-chan struct{}
	unanswered := r.unanswered
	for _, command := range c.undo {
		all = append(all, r.client.inBackground(context.Background(), command[1].(string), c.lasts, func(r *retry) {
			if unanswered != nil {
				<-unanswered // It may be on another connection, where this could overtake it.
			}
			_, _ = r.fetch(command)
		}))
	}
	if !errors.Is(err, ErrUnavailable) && !errors.Is(err, context.DeadlineExceeded) {
		limit := time.Now().Add(cleanUpTime)
		for _, done := range all {
			closesWithin(done, time.Until(limit))
		}
	}
}

// waitFor makes the call of a plain command. On one of go-redis's connections it would time out,
// and could not be cancelled.
func (c *Client) waitFor(ctx context.Context, call call, wait time.Duration) (Outcome, error) {
	r := c.newRetry(ctx, call.key, cmp.Or(c.timeout, defaultTimeout))
	defer r.end()
	answer, _, err := r.ask(call, wait)
	if r.uncertain && (err != nil || !answer.granted()) {
		r.abandon(call, err)
	}
	return answer, err
}
