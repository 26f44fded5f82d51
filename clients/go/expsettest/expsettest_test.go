package expsettest

import (
	"fmt"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestEachServerIsEmptyHasTheModuleAndStops(t *testing.T) {
	for range 2 {
		var address string
		t.Run("lock", func(t *testing.T) {
			server := Start(t, "--maxclients", "50")
			address = server.Addr
			if joined, err := server.Expset.Add(t.Context(), "online", "alice", time.Hour).Result(); !joined {
				t.Errorf("alice did not join: %v", err)
			}
			if got := server.Redis.ConfigGet(t.Context(), "maxclients").Val()["maxclients"]; got != "50" {
				t.Errorf("maxclients is %q", got)
			}
		})
		free, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatalf("the server still has its port: %v", err)
		}
		_ = free.Close()
	}
}

type doomedTest struct {
	testing.TB
	failure chan string
}

func (t doomedTest) Fatalf(format string, args ...any) {
	t.failure <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestAFailureSaysWhatToDo(t *testing.T) {
	for _, c := range []struct{ variable, value, want string }{
		{"REDIS_SERVER", "/missing/server", "/missing/server was not found. Install Redis"},
		{"EXPSET_MODULE", "/missing/module.so", "not at /missing/module.so. Install expset"},
		{"EXPSET_MODULE", t.TempDir(), "failed to load"},
	} {
		t.Run(c.variable, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			doomed := doomedTest{t, make(chan string, 1)}
			go func() {
				defer close(doomed.failure)
				Start(doomed)
			}()
			if got := <-doomed.failure; !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q in it", got, c.want)
			}
		})
	}
}
