package expset

import (
	"errors"
	"fmt"
	"math/big"
	"time"

	"github.com/redis/go-redis/v9"
)

// Reply is a command's reply. In a pipeline it is ready after Exec.
type Reply[T any] struct {
	cmd    *redis.Cmd
	decode func(*decoder, any) T
}

// replyOf wraps a result that is already known.
func replyOf[T any](value T, err error) Reply[T] {
	return Reply[T]{redis.NewCmdResult(value, err), as[T]}
}

// Result returns the reply, or the error. As in go-redis, a nil reply is the error [redis.Nil].
func (r Reply[T]) Result() (T, error) {
	var none T
	raw, err := r.cmd.Result()
	if err != nil {
		return none, explain(err)
	}
	if raw == nil {
		return none, errors.New("expset: no reply yet: the pipeline has not run, or has failed")
	}
	var d decoder
	value := r.decode(&d, raw)
	if d.err != nil {
		return none, d.err
	}
	return value, nil
}

// Err returns the error alone.
func (r Reply[T]) Err() error {
	_, err := r.Result()
	return err
}

// decoder reads RESP2 and RESP3 alike, and keeps the first error.
type decoder struct{ err error }

func as[T any](d *decoder, raw any) T {
	value, ok := raw.(T)
	if !ok && d.err == nil {
		d.err = fmt.Errorf("expset: the reply has %T where %T was expected", raw, value)
	}
	return value
}

func integer(d *decoder, raw any) int64 { return as[int64](d, raw) }
func boolean(d *decoder, raw any) bool  { return integer(d, raw) == 1 }
func text(d *decoder, raw any) string   { return as[string](d, raw) }

func textOrEmpty(d *decoder, raw any) string {
	if raw == nil {
		return ""
	}
	return text(d, raw)
}

func textOrNil(d *decoder, raw any) *string {
	if raw == nil {
		return nil
	}
	value := text(d, raw)
	return &value
}

func bigInteger(d *decoder, raw any) *big.Int {
	if value, ok := new(big.Int).SetString(fmt.Sprint(raw), 10); ok {
		return value
	}
	return as[*big.Int](d, raw)
}

// live turns the -2 of a member that is not live into redis.Nil.
func live[T any](decode func(*decoder, any) T) func(*decoder, any) T {
	return func(d *decoder, raw any) T {
		if raw == int64(-2) {
			d.err = redis.Nil
		}
		return decode(d, raw)
	}
}

func duration(d *decoder, raw any) time.Duration {
	ms := integer(d, raw)
	if ms < 0 || ms > Forever.Milliseconds() {
		return Forever
	}
	return time.Duration(ms) * time.Millisecond
}

func instant(d *decoder, raw any) time.Time {
	if ms := integer(d, raw); ms >= 0 {
		return time.UnixMilli(ms)
	}
	return Never
}

func listOf[T any](decode func(*decoder, any) T) func(*decoder, any) []T {
	return func(d *decoder, raw any) []T {
		items := as[[]any](d, raw)
		list := make([]T, len(items))
		for i, item := range items {
			list[i] = decode(d, item)
		}
		return list
	}
}

var texts = listOf(text)

// tuple returns at least n items. Missing ones are nil.
func tuple(d *decoder, raw any, n int) []any {
	items := as[[]any](d, raw)
	return append(items[:len(items):len(items)], make([]any, max(0, n-len(items)))...)
}

// rows reads a table that is flat, or has an array for each row.
func rows(d *decoder, raw any, width int) (table [][]any) {
	for items := as[[]any](d, raw); len(items) > 0; {
		if row, nested := items[0].([]any); nested {
			table, items = append(table, tuple(d, row, width)), items[1:]
		} else {
			n := min(width, len(items))
			table, items = append(table, tuple(d, items[:n], width)), items[n:]
		}
	}
	return table
}

func fields(d *decoder, raw any) map[any]any {
	if named, ok := raw.(map[any]any); ok {
		return named
	}
	named := map[any]any{}
	for _, row := range rows(d, raw, 2) {
		named[text(d, row[0])] = row[1]
	}
	return named
}

// replyAs decodes the reply to one of the helpers' requests.
func replyAs[T any](r *request, decode func(*decoder, any) T) (value T, err error) {
	d := decoder{r.err}
	if r.err == nil {
		value = decode(&d, r.reply)
	}
	return value, d.err
}
