package expset

import (
	"context"
	"iter"
)

// Scan goes through a set's live members, a page at a time. It takes [Match] and [Count]. An error
// is the last item.
func (c *Client) Scan(ctx context.Context, key string, options ...ScanOption) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		scan(ctx, c.Commands, texts, yield, []any{"EXPSET.SCAN", key}, options)
	}
}

// ScanEntries is Scan with values.
func (c *Client) ScanEntries(ctx context.Context, key string, options ...ScanOption) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		scan(ctx, c.Commands, entries(withValue), yield, []any{"EXPSET.SCAN", key}, options, "WITHVALUES")
	}
}

// ScanKeys goes through the keys that are expiring sets, on every primary. It takes [Match] and
// [Count]. An error is the last item.
func (c *Client) ScanKeys(ctx context.Context, options ...ScanOption) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		primaries, err := c.router.primaries(ctx)
		if err != nil {
			yield("", err)
			return
		}
		for _, primary := range primaries {
			if !scan(ctx, Commands{target: primary}, texts, yield, "EXPSET.SCANKEYS", options) {
				return
			}
		}
	}
}

// scan reports whether it reached the end.
func scan[T any](ctx context.Context, c Commands, decode func(*decoder, any) []T, yield func(T, error) bool, beforeCursor any, afterCursor ...any) bool {
	cursor := "0"
	page := func(d *decoder, raw any) []T {
		parts := tuple(d, raw, 2)
		cursor = text(d, parts[0])
		return decode(d, parts[1])
	}
	for {
		items, err := send(ctx, c, page, beforeCursor, cursor, afterCursor).Result()
		if err != nil {
			yield(*new(T), err)
			return false
		}
		for _, item := range items {
			if !yield(item, nil) {
				return false
			}
		}
		if cursor == "0" {
			return true
		}
	}
}
