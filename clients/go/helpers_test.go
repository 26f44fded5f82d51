// These tests cover what is particular to Go. The conformance cases cover the rest.
package expset

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func TestBadInputNamesItsCauseAndChangesNothing(t *testing.T) {
	sets, key := connect(t)
	ctx := t.Context()
	failure := func(_ any, err error) error { return err }
	for cause, err := range map[string]error{
		"30*time.Second": failure(sets.Hold(ctx, key, "a", 30)),
		"that ends":      failure(sets.Lock(ctx, key, "a", Forever)),
		"cannot rejoin":  failure(sets.Hold(ctx, key, "a", time.Minute, NX(), Rejoin())),
		"than AtLeast":   failure(sets.Lock(ctx, key, "a", time.Minute, AtLeast(time.Hour), AtMost(time.Minute))),
		"printable":      failure(sets.Reserve(ctx, []Budget{{Key: key, Name: "a\r\n", Limits: []Limit{{1, time.Hour}}}})),
		"needs a budget": failure(sets.Reserve(ctx, nil)),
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
	options := serverOptions()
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

// The grant and its repeat often fall in one millisecond.
func TestAFrozenReplicaConfirmsNoGrant(t *testing.T) {
	pair := launch("pair")
	t.Cleanup(pair.stop)
	sets, key := wrap(t, redis.NewClient(&redis.Options{Addr: pair.address}))
	for i := range 5 {
		pair.order("sync")
		must(sets.Lock(t.Context(), key, fmt.Sprint("confirmed", i), time.Hour, Replicas(1)))
		pair.order("freeze replica")
		_, err := sets.Lock(t.Context(), key, fmt.Sprint("unconfirmed", i), 200*time.Millisecond, Replicas(1))
		pair.order("thaw replica")
		is(t, err, ErrNotReplicated)
	}
}

// A deafConn fails to write any command that has a certain word.
type deafConn struct {
	net.Conn
	word string
}

func (c deafConn) Write(p []byte) (int, error) {
	if strings.Contains(string(p), c.word) {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func dialerDeafTo(word string) func(context.Context, string, string) (net.Conn, error) {
	return func(context.Context, string, string) (net.Conn, error) {
		return deafConn{must(net.Dial("tcp", shared)), word}, nil
	}
}

func TestReplicasGetHalfTheTTLEvenIfTheyCannotBeCounted(t *testing.T) {
	sets, key := wrap(t, redis.NewClient(&redis.Options{Addr: shared, Dialer: dialerDeafTo("WAIT")}))
	_, err := sets.Lock(t.Context(), key, "job", 2*time.Second, Replicas(1), AtLeast(time.Hour))
	is(t, err, ErrNotReplicated)
	eventually(t, "it is released", func() bool { return must(sets.Card(t.Context(), key).Result()) == 0 })
}

func TestALateReleaseDoesNotProlongAtLeast(t *testing.T) {
	sets, key := wrap(t, redis.NewClient(&redis.Options{Addr: shared, Dialer: dialerDeafTo("\r\nXX\r\n")}))
	lock := must(sets.Lock(t.Context(), key, "job", time.Hour, AtLeast(time.Second)))
	is(t, lock.Release(), nil) // It gets through only as a RELEASE, once that second is over.
	equal(t, must(sets.Card(t.Context(), key).Result()), 0)
}

func TestARefusalClaimsNoRoomInABudgetThatItCouldNotSee(t *testing.T) {
	sets, key := wrap(t, redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"only": shared}, Dialer: dialerDeafTo("unseen")}))
	limits := []Limit{{1, time.Hour}}
	budgets := []Budget{{Key: key, Limits: limits}, {Key: key + "unseen", Limits: limits}, {Key: "{" + key + "}b", Limits: limits}}
	must(sets.Reserve(t.Context(), budgets[:1]))
	refused := must(sets.Reserve(t.Context(), budgets, Timeout(3*time.Second), WhenDown(Allow)))
	equal(t, refused.Allowed, false)
	equal(t, refused.Headers()["RateLimit-Policy"], `"budget1";q=1;w=3600, "budget3";q=1;w=3600`)
}

func TestANegativeAmountSettlesNoBudget(t *testing.T) {
	sets, key := connect(t)
	limits := []Limit{{100, time.Hour}}
	r := must(sets.Reserve(t.Context(), []Budget{{Key: key, Amount: Weight(80), Limits: limits}, {Key: key + "b", Limits: limits}}))
	_, err := r.SettleAll(t.Context(), map[string]int64{key: 5, key + "b": -1})
	equal(t, strings.Contains(fmt.Sprint(err), "0 or more"), true)
	equal(t, must(sets.Sum(t.Context(), key).Result()).Int64(), 80)
}

// suspend moves a hold's readings of the wall clock back, as if the machine had slept for d.
func suspend(h *Hold, d time.Duration) {
	r := h.client.renewer
	r.mu.Lock()
	defer r.unlock()
	h.start.wall -= d
	r.ticked.wall -= d
}

func TestAHoldCountsTheTimeThatTheMachineWasSuspended(t *testing.T) {
	sets, key := connect(t)
	asked := must(sets.Lock(t.Context(), key, "asked", time.Hour))
	suspend(asked, time.Hour)
	equal(t, asked.Held(), false)

	unasked := must(sets.Lock(t.Context(), key, "unasked", time.Hour))
	suspend(unasked, time.Hour)
	equal(t, closesWithin(unasked.Context().Done(), 30*time.Second), true)

	survivor := must(sets.Lock(t.Context(), key, "survivor", time.Hour))
	before := must(sets.ExpireTime(t.Context(), key, "survivor").Result())
	suspend(survivor, 50*time.Minute)
	eventually(t, "it is renewed", func() bool { return must(sets.ExpireTime(t.Context(), key, "survivor").Result()).After(before) })
	equal(t, survivor.Held(), true)
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	offer(l, string(line))
	return len(line), nil
}

func TestALossIsLoggedAndSoIsAnObserversPanic(t *testing.T) {
	lines := make(logLines, 100)
	log.SetOutput(lines)
	defer log.SetOutput(os.Stderr)
	var hold *Hold
	sets, key := connect(t, Observer(func(o Observation) {
		if o.Kind == "lost" {
			panic(hold.Release())
		}
	}))
	hold = must(sets.Hold(t.Context(), key, "alice", time.Hour))
	suspend(hold, time.Hour)
	is(t, hold.Release(), ErrLost)
	for _, want := range []string{slog.LevelWarn.String() + " expset: a hold was lost key=" + key, "the observer panicked"} {
		eventually(t, "the log has "+want, func() bool { return len(lines) > 0 && strings.Contains(<-lines, want) })
	}
}

func TestASettlementWithAContextThatHasEndedStillCounts(t *testing.T) {
	sets, key := connect(t)
	limits := []Limit{{100, time.Hour}}
	r := must(sets.Reserve(t.Context(), []Budget{{Key: key, Amount: Weight(80), Limits: limits}, {Key: key + "b", Amount: Weight(80), Limits: limits}}))
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	for amount := range int64(20) {
		_ = r.Settle(ctx, key, 1+amount)
	}
	_ = r.Settle(ctx, key+"b", 7)
	is(t, sets.Close(), nil)
	equal(t, fmt.Sprint(must(sets.Sum(t.Context(), key).Result()), must(sets.Sum(t.Context(), key+"b").Result())), "20 7")
}

func TestARefundFreesEveryBudget(t *testing.T) {
	sets, key := connect(t)
	limits := []Limit{{1, time.Hour}}
	budgets := []Budget{{Key: key, Limits: limits}, {Key: key + "b", Limits: limits}}
	first, refused := must(sets.Reserve(t.Context(), budgets)), must(sets.Reserve(t.Context(), budgets))
	equal(t, refused.Allowed, false)
	is(t, refused.Refund(t.Context()), nil)
	is(t, first.Refund(t.Context()), nil)
	equal(t, must(sets.Reserve(t.Context(), budgets)).Allowed, true)
}

func TestAWatchFollowsARingsChangeOfShards(t *testing.T) {
	other := launch("single")
	t.Cleanup(other.stop)
	ring := redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"first": shared}})
	sets, key := wrap(t, ring)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	must(sets.Hold(ctx, key, "alice", time.Hour))
	room := must(sets.Watch(ctx, key))
	equal(t, room.Members(), []Entry{{Name: "alice"}})
	ring.SetAddrs(map[string]string{"second": other.address})
	must(sets.Hold(ctx, key, "bob", time.Hour))
	for change := range room.Changes(ctx) {
		if change.Member == "bob" {
			is(t, room.Close(), nil)
		}
	}
	equal(t, room.Members(), []Entry{{Name: "bob"}})
	is(t, room.Err(), ErrClosed)
}

func TestAWatchTellsOfTroubleAndResumes(t *testing.T) {
	client := redis.NewClient(serverOptions())
	sets, key := wrap(t, client)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	room := must(sets.Watch(ctx, key))
	must(client.Set(ctx, key, "text", 0).Result())
	var told []Event
	for change, err := range room.Changes(ctx) {
		if told = append(told, change.Event); err != nil {
			pipe := client.TxPipeline()
			pipe.Del(ctx, key)
			Pipe(pipe).Add(ctx, key, "alice", time.Minute)
			must(pipe.Exec(ctx))
		} else if change.Event == Resumed {
			break
		}
	}
	equal(t, told, []Event{"", Joined, Resumed})
	is(t, room.Err(), nil)
}

func TestAReaderWhoFallsBehindGetsTheNetEffect(t *testing.T) {
	w, latest := &Watch{told: members{}}, members{}
	for i := range 3 * maxPending {
		change := Change{Event: Updated, Member: "alice", Value: fmt.Sprint(i), HasValue: true}
		latest.apply(change)
		w.record(latest, notice{change: change})
	}
	equal(t, len(w.pending) <= maxPending+2, true)
	for _, more := w.take(); more; _, more = w.take() {
	}
	equal(t, w.Members(), []Entry{{Name: "alice", Value: fmt.Sprint(3*maxPending - 1), HasValue: true}})
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func TestTheHelpersOpenTwoConnectionsWhateverThePoolsAndCloseThem(t *testing.T) {
	var open atomic.Int32
	options := &redis.Options{Addr: shared, MinIdleConns: 3, ClientName: rand.Text()}
	spares := options.MinIdleConns
	if field := reflect.ValueOf(options).Elem().FieldByName("PipelineMinIdleConns"); field.IsValid() {
		field.SetInt(5)
		spares += 5
	}
	options.Dialer = func(_ context.Context, network, address string) (net.Conn, error) {
		open.Add(1)
		return countedConn{must(net.Dial(network, address)), sync.OnceFunc(func() { open.Add(-1) })}, nil
	}
	sets, key := wrap(t, redis.NewClient(options))
	must(sets.Watch(t.Context(), key))
	must(sets.Hold(t.Context(), key, "alice", time.Minute))
	eventually(t, "there are two more than go-redis's own", func() bool { return int(open.Load()) == spares+2 })

	operator := redis.NewClient(serverOptions())
	defer operator.Close()
	equal(t, strings.Count(must(operator.ClientList(t.Context()).Result()), options.ClientName), 2)
	is(t, sets.Close(), nil)
	eventually(t, "only go-redis's own are left", func() bool { return int(open.Load()) == spares })
}

func TestALibraryThatIsTooOldIsRefusedByName(t *testing.T) {
	equal(t, fmt.Sprint(checkLibrary("9.7.3")), "expset: go-redis 9.7.3 is too old: 9.17.2 or later is needed")
	is(t, checkLibrary("9.100.0-beta.1"), nil)
	equal(t, strings.Contains(string(must(os.ReadFile("go.mod"))), "go-redis/v9 v"+oldestLibrary+"\n"), true)
}

func TestKeysWithOneHashTagShareASlot(t *testing.T) {
	slot := (&router{}).slot
	equal(t, []string{slot("a"), slot("x{a}{b}"), slot("{}{a}"), slot("a}{")}, []string{"a", "a", "{}{a}", "a}{"})
}
