package text

import (
	"fmt"
	"strings"
	"sync"
)

// Clip returns s, or if that is longer than limit bytes, its start and "…".
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}

// ClipMiddle shortens s as an [Ends] does.
func ClipMiddle(s string, limit int) string {
	e := NewEnds(limit)
	fmt.Fprint(e, s)
	return e.String()
}

// DefaultEnds is how many bytes the zero [Ends] keeps.
const DefaultEnds = 32 << 10

// Ends is a writer that keeps the start and the end of its input, in constant
// memory. It is safe for concurrent use. The zero value keeps [DefaultEnds] bytes.
type Ends struct {
	limit *int

	mu         sync.Mutex
	head, tail []byte
	total      int64
}

// NewEnds returns an Ends that keeps limit bytes.
func NewEnds(limit int) *Ends { return &Ends{limit: &limit} }

// half is how many bytes it keeps of each end.
func (e *Ends) half() int {
	if e.limit == nil {
		return DefaultEnds / 2
	}
	return *e.limit / 2
}

func (e *Ends) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	half := e.half()
	e.total += int64(len(p))
	n := min(len(p), half-len(e.head))
	e.head = append(e.head, p[:n]...)
	e.tail = append(e.tail, p[max(n, len(p)-half):]...)
	if len(e.tail) > 2*half {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-half:]...)
	}
	return len(p), nil
}

// String returns what was kept, as valid UTF-8, and says how much was not.
func (e *Ends) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	tail := e.tail[max(0, len(e.tail)-e.half()):]
	gap := ""
	if lost := e.total - int64(len(e.head)+len(tail)); lost > 0 {
		gap = fmt.Sprintf("\n[%d bytes left out]\n", lost)
	}
	return strings.ToValidUTF8(string(e.head)+gap+string(tail), "\uFFFD")
}
