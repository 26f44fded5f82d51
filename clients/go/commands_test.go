package expset

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func TestRepliesAreTheSameInBothProtocols(t *testing.T) {
	for _, protocol := range []int{2, 3} {
		options := serverOptions()
		options.Protocol = protocol
		sets, key := wrap(t, redis.NewClient(options))
		ctx, odd := t.Context(), "\xff\x00\r\n"
		deadline := time.UnixMilli(time.Now().Add(time.Hour).UnixMilli())
		must(sets.AddAt(ctx, key, odd, deadline, Value(""), Holder("tab")).Result())
		must(sets.AddAt(ctx, key, "bob", Never).Result())

		equal(t, must(sets.EntriesWithTime(ctx, key).Result()), []Entry{{Name: odd, HasValue: true, Time: deadline}, {Name: "bob", Time: Never}})
		equal(t, must(sets.HolderEntriesWithTime(ctx, key, odd).Result()), []Entry{{Name: "tab", Time: deadline}})
		equal(t, must(sets.HolderEntries(ctx, key, "bob").Result()), []Entry{{TTL: Forever}})
		equal(t, len(must(sets.RandEntries(ctx, key, -3).Result())), 3)
		var scanned []Entry
		for e, err := range sets.ScanEntries(ctx, key, Match("b*"), Count(1)) {
			scanned = append(scanned, must(e, err))
		}
		equal(t, scanned, []Entry{{Name: "bob"}})
		equal(t, must(sets.Info(ctx, key).Result()).Persistent, 1)
		equal(t, must(sets.Info(ctx, key, AdoptWindow("ms", time.Minute)).Result()).Window, time.Minute)
		equal(t, strings.Contains(strings.Join(must(sets.Help(ctx).Result()), ""), "ACQUIRE"), true)
		equal(t, must(sets.PopEntries(ctx, key, 1).Result()), []Entry{{Name: odd, HasValue: true}})
		equal(t, must(sets.AddAtDisplacing(ctx, key, "carol", deadline, 1).Result()), "bob")
		is(t, sets.TouchDisplacing(ctx, key+"w", "dave", time.Minute, 1).Err(), redis.Nil)
		is(t, sets.TTL(ctx, key, "bob").Err(), redis.Nil)
	}
}

func TestDurationsGoInSeconds(t *testing.T) {
	equal(t, words(500*time.Millisecond, Forever, Within(time.Minute), Wait(0), []Limit{{5, time.Microsecond}}),
		[]any{"0.5", "inf", "WITHIN", "60", int64(5), "0.000001"})
}

func TestCommandsRunInATransaction(t *testing.T) {
	client := redis.NewClient(serverOptions())
	_, key := wrap(t, client)
	ctx, pipe := t.Context(), client.TxPipeline()
	joined := Pipe(pipe).Add(ctx, key, "alice", time.Minute)
	token := Pipe(pipe).Acquire(ctx, key, "job", time.Minute, "me", Wait(time.Second))
	members := Pipe(pipe).Members(ctx, key)
	waiters := Pipe(pipe).Waiters(ctx, key, Count(1))
	equal(t, joined.Err() != nil, true)
	must(pipe.Exec(ctx))
	equal(t, must(joined.Result()), true)
	equal(t, must(token.Result()) > 0, true)
	equal(t, must(members.Result()), []string{"alice", "job"})
	equal(t, must(waiters.Result()), []Waiter{})
}

func TestAnInboxWorksOnOneConnection(t *testing.T) {
	for _, protocol := range []int{2, 3} {
		client := redis.NewClient(&redis.Options{Addr: shared, Protocol: protocol, ReadTimeout: time.Minute})
		sets, key := wrap(t, client)
		ctx, conn := t.Context(), client.Conn()
		defer conn.Close()
		inbox := must(Conn(conn).Inbox(ctx).Result())
		receive := func(n int) map[string]Message {
			byKind := map[string]Message{}
			for len(byKind) < n {
				messages := must(Conn(conn).Receive(ctx, inbox, 30*time.Second).Result())
				equal(t, len(messages) > 0, true)
				for _, m := range messages {
					byKind[m.Kind] = m
				}
			}
			return byKind
		}

		must(sets.Add(ctx, key, "job", Forever, Value("\xff")).Result())
		equal(t, must(sets.WatchKey(ctx, key, inbox).Result()), "OK")
		equal(t, receive(1)["snapshot"].Members, []Entry{{Name: "job", Value: "\xff", HasValue: true}})
		equal(t, must(sets.AcquireWithInbox(ctx, key, "job", time.Hour, "me", inbox, Wait(Forever)).Result()), Outcome{Waiting: true})
		must(sets.Rem(ctx, key, "job").Result())
		got := receive(3)
		equal(t, []any{got["removed"].Event, got["removed"].Reason, got["joined"].Member}, []any{Left, "removed", "job"})
		equal(t, []any{got["acquire"].Holder, got["acquire"].Token > 0}, []any{"me", true})

		budgets := []Budget{{Key: key + "b", Limits: []Limit{{1, time.Hour}}}}
		equal(t, must(sets.MAllowWithInbox(ctx, budgets, inbox, ID("a"), Wait(Forever)).Result()).Decision.Limits[0].Key, key+"b")
		equal(t, must(sets.MAllowWithInbox(ctx, budgets, inbox, ID("b"), Wait(Forever)).Result()).Waiting, true)
		must(sets.Settle(ctx, key+"b", "a", 0).Result())
		allowed := receive(1)["mallow"]
		equal(t, []any{allowed.ID, allowed.Decision.Allowed}, []any{"b", true})

		must(client.Set(ctx, key, "text", 0).Result())
		equal(t, redis.HasErrorPrefix(receive(1)["ended"].Err, "WRONGTYPE"), true)
		equal(t, must(sets.UnwatchKey(ctx, key, inbox).Result()), false)
	}
}

func TestAWaitingCommandCanBeCancelled(t *testing.T) {
	sets, key := connect(t)
	must(sets.Add(t.Context(), key, "job", Forever).Result())
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	is(t, sets.Acquire(ctx, key, "job", time.Minute, "me", Wait(Forever)).Err(), context.DeadlineExceeded)
	eventually(t, "it has left the line", func() bool { return len(must(sets.Waiters(t.Context(), key).Result())) == 0 })
}

// The compiler accepts an option where the type that its function returns is of the method's kind.
func TestEachMethodTakesOnlyItsOwnOptions(t *testing.T) {
	makers := []any{
		NX, XX, GT, LT, MaxCard, Trim, Value, Holder, At, Wait, Cost, Weight, Peek, Force, ID, Rev, Within, Page, Match,
		Count, AdoptDeadline, AdoptWindow, Linger, Rejoin, Replicas, AtLeast, AtMost, Timeout, WhenDown, Observer,
	}
	for method, want := range map[string]string{
		"Add":       "NX XX GT LT MaxCard Trim Value Holder",
		"Touch":     "NX XX MaxCard Trim Value Holder At",
		"Acquire":   "MaxCard Value Wait",
		"Allow":     "Cost Weight Peek Force ID",
		"MAllow":    "Wait Peek Force ID",
		"Members":   "Rev Within Page",
		"Card":      "Within",
		"Scan":      "Match Count",
		"Waiters":   "Count",
		"Info":      "AdoptDeadline AdoptWindow",
		"Hold":      "NX MaxCard Value Holder Linger Rejoin Timeout",
		"Lock":      "Value Wait Replicas AtLeast AtMost Timeout",
		"Semaphore": "Value Wait Replicas Timeout",
		"Reserve":   "Wait Timeout WhenDown",
		"Watch":     "Timeout",
	} {
		signature := reflect.ValueOf(&Client{}).MethodByName(method).Type()
		var taken []string
		for _, maker := range makers {
			if reflect.TypeOf(maker).Out(0).AssignableTo(signature.In(signature.NumIn() - 1).Elem()) {
				taken = append(taken, strings.TrimPrefix(runtime.FuncForPC(reflect.ValueOf(maker).Pointer()).Name(), "expset."))
			}
		}
		equal(t, fmt.Sprint(method, taken), fmt.Sprint(method, strings.Fields(want)))
	}
}
