package expset

import (
	"reflect"
	"slices"
	"strconv"
	"time"
)

// The kinds of option. Each method takes its own kind, so the compiler rejects an option that does
// not apply. A nil option is left out.
type (
	AddOption       interface{ add() }
	TouchOption     interface{ touch() }
	AcquireOption   interface{ acquire() }
	AllowOption     interface{ allow() }
	MAllowOption    interface{ mallow() }
	MembersOption   interface{ members() }
	WithinOption    interface{ within() }
	ScanOption      interface{ scan() }
	CountOption     interface{ count() }
	InfoOption      interface{ info() }
	HoldOption      interface{ hold() }
	LockOption      interface{ lock() }
	SemaphoreOption interface{ semaphore() }
	ReserveOption   interface{ reserve() }
	WatchOption     interface{ watch() }
	ClientOption    interface{ client() }
)

// An Amount is a [Cost] or a [Weight].
type Amount interface {
	AllowOption
	amount()
}

// These are for options of several kinds.
type (
	writeOption interface {
		AddOption
		TouchOption
	}
	holderOption interface {
		writeOption
		HoldOption
	}
	maxCardOption interface {
		holderOption
		AcquireOption
	}
	leaseOption interface {
		LockOption
		SemaphoreOption
	}
	valueOption interface {
		maxCardOption
		leaseOption
	}
	waitOption interface {
		AcquireOption
		MAllowOption
		leaseOption
		ReserveOption
	}
	callOption interface {
		AllowOption
		MAllowOption
	}
	withinOption interface {
		MembersOption
		WithinOption
	}
	countOption interface {
		ScanOption
		CountOption
	}
	timeoutOption interface {
		ClientOption
		HoldOption
		leaseOption
		ReserveOption
		WatchOption
	}
)

// An option is of every kind. The function that makes it says, by its result, where it applies.
type option struct {
	name   string
	values []any
}

func named(name string, values ...any) *option { return &option{name, values} }

func (*option) add()       {}
func (*option) touch()     {}
func (*option) acquire()   {}
func (*option) allow()     {}
func (*option) mallow()    {}
func (*option) amount()    {}
func (*option) members()   {}
func (*option) within()    {}
func (*option) scan()      {}
func (*option) count()     {}
func (*option) info()      {}
func (*option) hold()      {}
func (*option) lock()      {}
func (*option) semaphore() {}
func (*option) reserve()   {}
func (*option) watch()     {}
func (*option) client()    {}

func unwrap[O any](options []O) (all []*option) {
	for _, given := range options {
		if o, ok := any(given).(*option); ok {
			all = append(all, o)
		}
	}
	return all
}

// only returns the options that have one of those names.
func only[O any](options []O, names ...string) (found []*option) {
	for _, given := range options {
		if o, ok := any(given).(*option); ok && slices.Contains(names, o.name) {
			found = append(found, o)
		}
	}
	return found
}

// setting returns the value of the last option with that name, or else zero.
func setting[T, O any](options []O, name string) (value T) {
	for _, o := range only(options, name) {
		value = o.values[0].(T)
	}
	return value
}

// words flattens the parts of a command.
func words(parts ...any) []any { return appendWords(make([]any, 0, 2*len(parts)), parts...) }

func appendWords(all []any, parts ...any) []any {
	for _, part := range parts {
		switch p := part.(type) {
		case nil:
		case time.Duration:
			all = append(all, seconds(p))
		case Limit:
			all = append(all, p.Max, seconds(p.Window))
		case *option:
			all = appendWords(append(all, p.name), p.values...)
		default:
			if list := reflect.ValueOf(part); list.Kind() == reflect.Slice {
				for i := range list.Len() {
					all = appendWords(all, list.Index(i).Interface())
				}
			} else {
				all = append(all, part)
			}
		}
	}
	return all
}

// seconds is how the module takes a duration. go-redis would send nanoseconds.
func seconds(d time.Duration) string {
	if d == Forever {
		return "inf"
	}
	return strconv.FormatFloat(d.Seconds(), 'f', -1, 64)
}
