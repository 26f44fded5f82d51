// These tests cover what is particular to Go. The conformance cases cover the rest. They need a
// server of their own: scripts/with-server.sh go -C clients/go test
package expset

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func serverOptions(t *testing.T) *redis.Options {
	options, err := redis.ParseURL(os.Getenv("REDIS_URL"))
	if err != nil {
		t.Fatalf("REDIS_URL must name a server of the tests' own: %v", err)
	}
	return options
}

func wrap(t *testing.T, client redis.UniversalClient) (sets *Client, key string) {
	must(client.ConfigSet(t.Context(), "expset.rules", "room:* FEED feed:{room:*}").Result())
	sets = New(client)
	t.Cleanup(func() { _, _ = sets.Close(), client.Close() })
	return sets, "room:" + rand.Text()
}

func connect(t *testing.T) (*Client, string) { return wrap(t, redis.NewClient(serverOptions(t))) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func is(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func TestRepliesAreTheSameInBothProtocols(t *testing.T) {
	for _, protocol := range []int{2, 3} {
		options := serverOptions(t)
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
		equal(t, must(sets.Rule(ctx, key).Result()).Feed, "feed:{"+key+"}")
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
	client := redis.NewClient(serverOptions(t))
	_, key := wrap(t, client)
	ctx, pipe := t.Context(), client.TxPipeline()
	joined := Pipe(pipe).Add(ctx, key, "alice", time.Minute)
	token := Pipe(pipe).Acquire(ctx, key, "job", time.Minute, "me", Wait(time.Second))
	members := Pipe(pipe).Members(ctx, key)
	equal(t, joined.Err() != nil, true)
	must(pipe.Exec(ctx))
	equal(t, must(joined.Result()), true)
	equal(t, must(token.Result()) > 0, true)
	equal(t, must(members.Result()), []string{"alice", "job"})
}

func TestBadInputNamesItsCauseAndChangesNothing(t *testing.T) {
	sets, key := connect(t)
	ctx := t.Context()
	failure := func(_ any, err error) error { return err }
	for cause, err := range map[string]error{
		"30*time.Second": failure(sets.Hold(ctx, key, "a", 30)),
		"that ends":      failure(sets.Lock(ctx, key, "a", Forever)),
		"REJOIN":         failure(sets.Lock(ctx, key, "a", time.Minute, Rejoin())),
		"cannot rejoin":  failure(sets.Hold(ctx, key, "a", time.Minute, NX(), Rejoin())),
		"needs a budget": failure(sets.Reserve(ctx, nil)),
		"syntax":         sets.Add(ctx, key, "a", time.Minute, Linger(time.Second)).Err(),
		"FEED":           failure(sets.Watch(ctx, "elsewhere")),
	} {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
	equal(t, must(sets.Card(ctx, key).Result()), 0)
}

func TestTheContextTellsWhyAHoldEnded(t *testing.T) {
	sets, key := connect(t)
	ctx, cancel := context.WithCancel(t.Context())
	lost := must(sets.Hold(t.Context(), key, "lost", time.Hour))
	cancelled := must(sets.Hold(ctx, key, "cancelled", time.Hour))
	closed := must(sets.Hold(t.Context(), key, "closed", time.Hour))

	child, stop := context.WithCancel(lost.Context())
	defer stop()
	must(sets.Rem(ctx, key, "lost").Result())
	is(t, lost.SetValue(ctx, "late"), ErrLost)
	is(t, context.Cause(child), ErrLost)
	is(t, lost.Release(), ErrLost)
	is(t, lost.Release(), ErrLost)

	cancel()
	is(t, context.Cause(cancelled.Context()), context.Canceled)
	equal(t, cancelled.Held(), true)

	is(t, sets.Close(), nil)
	is(t, context.Cause(closed.Context()), ErrClosed)
	equal(t, must(sets.Card(t.Context(), key).Result()), 0)
	_, err := sets.Hold(t.Context(), key, "after", time.Hour)
	is(t, err, ErrClosed)
}

func TestContendersTakeTurnsWhileThePoolIsFull(t *testing.T) {
	options := serverOptions(t)
	options.PoolSize = 1
	client := redis.NewClient(options)
	sets, key := wrap(t, client)
	taken := client.Conn()
	defer taken.Close()
	must(taken.Ping(t.Context()).Result())

	var contenders sync.WaitGroup
	var inside sync.Mutex
	var last int64
	for range 20 {
		contenders.Add(1)
		go func() {
			defer contenders.Done()
			lock := must(sets.Lock(t.Context(), key, "job", time.Minute, Wait(time.Minute)))
			defer lock.Release()
			if !inside.TryLock() || lock.Token() <= last {
				panic("the lock is shared, or its token fell")
			}
			last = lock.Token()
			time.Sleep(time.Millisecond)
			inside.Unlock()
		}()
	}
	contenders.Wait()
	equal(t, last > 0, true)
}

func TestAWaitingCommandCanBeCancelled(t *testing.T) {
	sets, key := connect(t)
	must(sets.Add(t.Context(), key, "job", Forever).Result())
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	is(t, sets.Acquire(ctx, key, "job", time.Minute, "me", Wait(Forever)).Err(), context.DeadlineExceeded)
}

func TestTheHelpersWorkOnARing(t *testing.T) {
	sets, key := wrap(t, redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"only": serverOptions(t).Addr}}))
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	room := must(sets.Watch(ctx, key))
	must(sets.Hold(ctx, key, "alice", time.Minute))
	for change, err := range room.Changes(ctx) {
		equal(t, must(change, err).Member, "alice")
		is(t, room.Close(), nil)
	}
	equal(t, room.Members(), []Entry{{Name: "alice"}})
	is(t, room.Err(), ErrClosed)
}

func TestAWatchTellsOfTroubleAndResumes(t *testing.T) {
	client := redis.NewClient(serverOptions(t))
	sets, key := wrap(t, client)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	room := must(sets.Watch(ctx, key))
	must(client.Set(ctx, "feed:{"+key+"}", "text", 0).Result())
	var told []Event
	for change, err := range room.Changes(ctx) {
		if told = append(told, change.Event); err != nil {
			must(sets.Add(ctx, key, "alice", time.Minute).Result())
			must(client.Del(ctx, "feed:{"+key+"}").Result())
		} else if change.Event == Resumed {
			break
		}
	}
	equal(t, told, []Event{"", Joined, Resumed})
	is(t, room.Err(), nil)
}

func TestAReaderWhoFallsBehindGetsTheNetEffect(t *testing.T) {
	w := &Watch{latest: members{}, told: members{}}
	for i := range 3 * maxPending {
		w.record(Change{Event: Updated, Member: "alice", Value: fmt.Sprint(i), HasValue: true})
	}
	equal(t, len(w.pending) <= maxPending+2, true)
	for _, more := w.take(); more; _, more = w.take() {
	}
	equal(t, w.Members(), []Entry{{Name: "alice", Value: fmt.Sprint(3*maxPending - 1), HasValue: true}})
}

func TestClosingLeavesNoConnection(t *testing.T) {
	options := serverOptions(t)
	observer := redis.NewClient(options)
	defer observer.Close()
	options.ClientName = rand.Text()
	sets, key := wrap(t, redis.NewClient(options))
	must(sets.Watch(t.Context(), key))
	must(sets.Hold(t.Context(), key, "alice", time.Minute))
	is(t, sets.Close(), nil)
	eventually(t, "only go-redis's own is left", func() bool {
		return strings.Count(must(observer.ClientList(t.Context()).Result()), options.ClientName) == 1
	})
}

func TestSlots(t *testing.T) {
	equal(t, slot("123456789"), 0x31C3)
	equal(t, slot("a{123456789}{b}"), 0x31C3)
	equal(t, slot("{}{123456789}") == 0x31C3, false)
}
