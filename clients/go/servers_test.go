package expset

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// The tests share one server, and each has keys of its own.
var shared string

func TestMain(m *testing.M) {
	servers := launch("single")
	shared = servers.address
	code := m.Run()
	servers.stop()
	os.Exit(code)
}

type servers struct {
	address string
	order   func(string)
	stop    func()
}

func launch(kind string) servers {
	launcher := exec.Command("../servers/run", kind)
	launcher.Stderr = os.Stderr
	orders, replies := must(launcher.StdinPipe()), json.NewDecoder(must(launcher.StdoutPipe()))
	must(0, launcher.Start())
	read := func() (reply struct {
		Port  int
		Error string
	}) {
		if must(0, replies.Decode(&reply)); reply.Error != "" {
			panic(reply.Error)
		}
		return reply
	}
	return servers{
		address: fmt.Sprint("127.0.0.1:", read().Port),
		order:   func(line string) { must(fmt.Fprintln(orders, line)); read() },
		stop:    func() { must(0, errors.Join(orders.Close(), launcher.Wait())) },
	}
}

func serverOptions() *redis.Options { return &redis.Options{Addr: shared} }

func wrap(t *testing.T, client redis.UniversalClient, options ...ClientOption) (sets *Client, key string) {
	sets = New(client, append(options, Timeout(time.Minute))...)
	t.Cleanup(func() { _, _ = sets.Close(), client.Close() })
	return sets, "room:" + rand.Text()
}

func connect(t *testing.T, options ...ClientOption) (*Client, string) {
	return wrap(t, redis.NewClient(serverOptions()), options...)
}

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
