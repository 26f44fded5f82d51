// Package expsettest starts a real server with the expset module, for an application's tests.
//
// It runs the program in REDIS_SERVER, or else redis-server or valkey-server from the PATH. The
// module is the file in EXPSET_MODULE, or else the installed one.
package expsettest

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"expset"
)

// A Server is an empty server on loopback.
type Server struct {
	Addr   string         // as host:port
	URL    string         // as redis://host:port
	Redis  *redis.Client  // with go-redis's default settings
	Expset *expset.Client // on top of that
}

// Start starts a server that is stopped when the test ends. Settings are more arguments for it,
// such as "--maxmemory", "10mb". If it cannot start, the test fails and is told what to install.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	program, tried := find(exec.LookPath, "REDIS_SERVER", "redis-server", "valkey-server")
	if program == "" {
		t.Fatalf("expsettest: %s was not found. Install Redis 7.0.12+ or Valkey 8+, as with "+
			"'apt install redis-server' or 'brew install redis', or set REDIS_SERVER to its path.", tried)
	}
	exists := func(path string) (string, error) { _, err := os.Stat(path); return path, err }
	module, tried := find(exists, "EXPSET_MODULE", "/usr/lib/redis/modules/libexpset.so", "/usr/local/lib/libexpset.so")
	if module == "" {
		t.Fatalf("expsettest: the module is not at %s. Install expset's Debian package, or run 'make' "+
			"in its source and set EXPSET_MODULE to target/release/libexpset.so there.", tried)
	}

	var address string
	var err error
	for range 3 { // Another process may take the port first.
		if address, err = launch(t, program, append([]string{"--loadmodule", module}, settings...)); err == nil {
			client := redis.NewClient(&redis.Options{Addr: address})
			sets := expset.New(client)
			t.Cleanup(func() { _, _ = sets.Close(), client.Close() })
			return &Server{address, "redis://" + address, client, sets}
		}
	}
	t.Fatalf("expsettest: %v", err)
	return nil
}

// find returns the path of what the variable names, or else of the first of the usual that exists.
func find(look func(string) (string, error), variable string, usual ...string) (path, tried string) {
	if named := os.Getenv(variable); named != "" {
		usual = []string{named}
	}
	for _, name := range usual {
		if path, err := look(name); err == nil {
			path, _ = filepath.Abs(path)
			return path, name
		}
	}
	return "", strings.Join(usual, " or ")
}

func launch(t testing.TB, program string, settings []string) (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	free := listener.Addr().(*net.TCPAddr)
	_ = listener.Close()

	folder := t.TempDir()
	log, err := os.Create(filepath.Join(folder, "log"))
	if err != nil {
		return "", err
	}
	defer log.Close()
	server := exec.Command(program, append([]string{"--bind", "127.0.0.1", "--port", strconv.Itoa(free.Port), "--save", ""}, settings...)...)
	server.Dir, server.Stdout, server.Stderr = folder, log, log
	if err := server.Start(); err != nil {
		return "", err
	}
	exited := make(chan struct{})
	go func() { _ = server.Wait(); close(exited) }()
	t.Cleanup(func() { _ = server.Process.Kill(); <-exited })

	for limit := time.After(30 * time.Second); ; {
		select {
		case <-time.After(5 * time.Millisecond):
			if printed, _ := os.ReadFile(log.Name()); bytes.Contains(printed, []byte("Ready to accept")) {
				return free.String(), nil
			}
			continue
		case <-exited:
		case <-limit:
		}
		printed, _ := os.ReadFile(log.Name())
		return "", fmt.Errorf("the server did not start:\n%s", printed)
	}
}
