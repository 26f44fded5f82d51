package expset

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

type streamID struct{ ms, sequence uint64 }

func parseID(id string) (parsed streamID) {
	ms, sequence, _ := strings.Cut(id, "-")
	parsed.ms, _ = strconv.ParseUint(ms, 10, 64)
	parsed.sequence, _ = strconv.ParseUint(sequence, 10, 64)
	return parsed
}

func (a streamID) after(b streamID) bool {
	return cmp.Or(cmp.Compare(a.ms, b.ms), cmp.Compare(a.sequence, b.sequence)) > 0
}

type feedEntry struct {
	id, key string
	reset   bool
	change  Change
}

// feedEntries reads XREAD's reply, in RESP2.
func feedEntries(d *decoder, raw any) map[string][]feedEntry {
	byFeed := map[string][]feedEntry{}
	for _, stream := range rows(d, raw, 2) {
		name := text(d, stream[0])
		for _, row := range rows(d, stream[1], 2) {
			f := fields(d, row[1])
			e := feedEntry{id: text(d, row[0]), key: textOrEmpty(d, f["key"])}
			at, _ := strconv.ParseInt(textOrEmpty(d, f["at"]), 10, 64)
			e.change = Change{
				Member:   textOrEmpty(d, f["member"]),
				Value:    textOrEmpty(d, f["value"]),
				HasValue: f["value"] != nil,
				At:       time.UnixMilli(at),
			}
			switch event := textOrEmpty(d, f["event"]); event {
			case "joined", "updated":
				e.change.Event = Event(event)
			case "expired", "removed", "trimmed":
				e.change.Event, e.change.Reason = Left, event
			default:
				e.reset = true
			}
			byFeed[name] = append(byFeed[name], e)
		}
	}
	return byFeed
}

// takeSnapshots returns a snapshot or an error for each watch, in two round trips.
func takeSnapshots(l *line, watches []*Watch) ([]Snapshot, []error) {
	snapshots, errs := make([]Snapshot, len(watches)), make([]error, len(watches))
	feeds := make([]string, len(watches))
	l.allow(2 * maxPatience) // The server is silent while it lists a big set.

	// Rules can change, so the feed is looked up each time.
	rules := sendEach(l, watches, func(_ int, w *Watch) []any {
		if w.namedFeed != "" {
			return nil
		}
		return []any{"EXPSET.RULE", w.key}
	})
	replies := sendEach(l, watches, func(i int, w *Watch) []any {
		if feeds[i] = w.namedFeed; rules[i] != nil {
			found, err := Reply[Rule]{rules[i], rule}.Result()
			if errors.Is(err, redis.Nil) || err == nil && found.Feed == "" {
				err = fmt.Errorf("%w: %q", ErrNoFeed, w.key)
			}
			if feeds[i], errs[i] = found.Feed, err; err != nil {
				return nil
			}
		}
		return snapshotWords(w.key, feeds[i])
	})
	for i, cmd := range replies {
		if cmd != nil {
			snapshots[i], errs[i] = Reply[Snapshot]{cmd, snapshotOf(feeds[i])}.Result()
		}
	}
	return snapshots, errs
}

// sendEach runs the command, if any, that build gives for each watch.
func sendEach(l *line, watches []*Watch, build func(int, *Watch) []any) []*redis.Cmd {
	each := make([]*redis.Cmd, len(watches))
	var cmds []*redis.Cmd
	for i, w := range watches {
		if args := build(i, w); args != nil {
			each[i] = redis.NewCmd(l.ctx, args...)
			cmds = append(cmds, each[i])
		}
	}
	if len(cmds) > 0 {
		_ = l.send(cmds...)
	}
	return each
}
