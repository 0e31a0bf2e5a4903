package transcript

import (
	"fmt"
	"strings"
	"sync"
)

// Ends is a writer that keeps the start and the end of its input, in constant
// memory. It is safe for concurrent use.
type Ends struct {
	mu         sync.Mutex
	half       int
	head, tail []byte
	total      int64
}

// NewEnds returns an Ends that keeps limit bytes.
func NewEnds(limit int) *Ends { return &Ends{half: limit / 2} }

func (e *Ends) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.total += int64(len(p))
	n := min(len(p), e.half-len(e.head))
	e.head = append(e.head, p[:n]...)
	e.tail = append(e.tail, p[max(n, len(p)-e.half):]...)
	if len(e.tail) > 2*e.half {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-e.half:]...)
	}
	return len(p), nil
}

// String returns what was kept, as valid UTF-8, and says how much was not.
func (e *Ends) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	tail := e.tail[max(0, len(e.tail)-e.half):]
	gap := ""
	if lost := e.total - int64(len(e.head)+len(tail)); lost > 0 {
		gap = fmt.Sprintf("\n[%d bytes left out]\n", lost)
	}
	return strings.ToValidUTF8(string(e.head)+gap+string(tail), "\uFFFD")
}

// Clip shortens s as an [Ends] does.
func Clip(s string, limit int) string {
	e := NewEnds(limit)
	fmt.Fprint(e, s)
	return e.String()
}
