// Package redact keeps secrets out of text. A [Redactor] knows each secret as
// it is and in the encodings that programs commonly print, and finds them in
// strings and in streams, wherever the stream is cut. It guards against
// accidents: a program that wants to disguise a value always can.
package redact

import (
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Mask stands in place of a secret.
const Mask = "[redacted]"

// keyLen is the length of the prefix that patterns are indexed by, and so the
// length of the shortest.
const keyLen = 4

// Secret is a value to hide, and the name to call it by in messages.
type Secret struct {
	Name, Value string
	// Class is set by [Variable] and [File].
	Class Class
}

// Redactor is a growing set of secrets. The zero value is empty and ready, and
// its methods may be called from any goroutine.
type Redactor struct {
	mu    sync.Mutex
	index atomic.Pointer[index]
}

// index finds patterns in time that does not grow with their number. It never
// changes once published.
type index struct {
	names  map[string]string   // the secret's name, by pattern
	byKey  map[uint32][]string // patterns by prefix
	starts map[string]bool     // the beginnings of patterns that are shorter than a key
	filter [1 << 16]bool       // by slot: some pattern may have this prefix
}

func slot(key uint32) uint16 { return uint16(key * 2654435761 >> 16) }

// Add adds secrets, also for writers that are already open. It ignores a value
// of fewer than four bytes; [Variable] and [File] choose more carefully.
func (r *Redactor) Add(secrets ...Secret) {
	r.mu.Lock()
	defer r.mu.Unlock()
	names := map[string]string{}
	if old := r.index.Load(); old != nil {
		names = maps.Clone(old.names)
	}
	known := len(names)
	for _, s := range secrets {
		for _, form := range forms(s.Value) {
			if _, ok := names[form]; !ok {
				names[form] = s.Name
			}
		}
	}
	if len(names) == known {
		return
	}
	x := &index{names: names, byKey: map[uint32][]string{}, starts: map[string]bool{}}
	for p := range names {
		key := binary.LittleEndian.Uint32([]byte(p[:keyLen]))
		x.byKey[key] = append(x.byKey[key], p)
		x.filter[slot(key)] = true
		for n := 1; n < keyLen; n++ {
			x.starts[p[:n]] = true
		}
	}
	r.index.Store(x)
}

// Empty reports whether there is nothing to hide.
func (r *Redactor) Empty() bool { return r.index.Load() == nil }

// scan calls found for every pattern in b, in order of position. With more to
// come, it stops where b ends in what may be the beginning of a pattern. It
// returns where it stopped.
func (x *index) scan(b []byte, more bool, found func(at int, pattern string)) int {
	i := 0
	for ; i+keyLen <= len(b); i++ {
		key := binary.LittleEndian.Uint32(b[i:])
		if !x.filter[slot(key)] {
			continue
		}
		rest := b[i:]
		undecided := false
		for _, p := range x.byKey[key] {
			if len(p) > len(rest) {
				undecided = undecided || more && p[:len(rest)] == string(rest)
			} else if p == string(rest[:len(p)]) {
				found(i, p)
			}
		}
		if undecided {
			return i
		}
	}
	for ; more && i < len(b); i++ {
		if x.starts[string(b[i:])] {
			return i
		}
	}
	return len(b)
}

// String returns s with every secret masked.
func (r *Redactor) String(s string) string {
	if r.Empty() {
		return s
	}
	var out strings.Builder
	_ = r.Writer(&out).pass([]byte(s), false) // a Builder does not fail
	return out.String()
}

// Error returns err with its message masked. [errors.Is] and [errors.As] still
// see its chain.
func (r *Redactor) Error(err error) error {
	if err == nil {
		return nil
	}
	if text := r.String(err.Error()); text != err.Error() {
		return &maskedError{text, err}
	}
	return err
}

type maskedError struct {
	text  string
	cause error
}

func (e *maskedError) Error() string        { return e.text }
func (e *maskedError) Is(target error) bool { return errors.Is(e.cause, target) }
func (e *maskedError) As(target any) bool   { return errors.As(e.cause, target) }

// Find reads src to its end, in flat memory, and returns the secrets in it,
// sorted, each with the form that was found as its value.
func (r *Redactor) Find(src io.Reader) ([]Secret, error) {
	x := r.index.Load()
	if x == nil {
		return nil, nil
	}
	seen := map[string]bool{}
	var buf []byte
	for more := true; more; {
		buf = slices.Grow(buf, 32<<10)
		n, err := src.Read(buf[len(buf):cap(buf)])
		more = err == nil
		if !more && !errors.Is(err, io.EOF) {
			return nil, err
		}
		buf = buf[:len(buf)+n]
		stop := x.scan(buf, more, func(_ int, p string) { seen[p] = true })
		buf = append(buf[:0], buf[stop:]...)
	}
	var found []Secret
	for _, p := range slices.Sorted(maps.Keys(seen)) {
		found = append(found, Secret{Name: x.names[p], Value: p})
	}
	return found, nil
}
