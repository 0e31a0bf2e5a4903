package job

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"
)

const (
	endSize = 16 << 10
	maxLog  = 64 << 20
)

// ends keeps the first and the last of what is written to it.
type ends struct {
	head, tail []byte
	total      int64
}

func (e *ends) Write(p []byte) (int, error) {
	e.total += int64(len(p))
	n := min(len(p), endSize-len(e.head))
	e.head = append(e.head, p[:n]...)
	e.tail = append(e.tail, p[max(n, len(p)-endSize):]...)
	if len(e.tail) > 2*endSize {
		e.tail = append(e.tail[:0], e.last()...)
	}
	return len(p), nil
}

func (e *ends) last() []byte { return e.tail[max(0, len(e.tail)-endSize):] }

func (e *ends) String() string {
	gap := ""
	if lost := e.total - int64(len(e.head)+len(e.last())); lost > 0 {
		gap = fmt.Sprintf("\n[%d bytes left out]\n", lost)
	}
	return strings.ToValidUTF8(string(e.head)+gap+string(e.last()), "\uFFFD")
}

// jobLog passes output on to [Hooks.Log] until that is nearly full, and keeps
// the ends of the rest for last. A failure to write is kept for finish, so that
// it does not pass for the command's.
type jobLog struct {
	mu   sync.Mutex
	w    io.Writer
	room int
	rest ends
	err  error
}

func newLog(w io.Writer) *jobLog {
	if w == nil {
		w = io.Discard
	}
	// A stray byte grows threefold when it is made valid.
	return &jobLog{w: w, room: maxLog - 8*endSize}
}

func (l *jobLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := min(len(p), l.room)
	l.room -= n
	if n > 0 && l.err == nil {
		_, l.err = l.w.Write(p[:n])
	}
	_, _ = l.rest.Write(p[n:])
	return len(p), nil
}

func (l *jobLog) finish() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil && l.rest.total > 0 {
		_, l.err = io.WriteString(l.w, l.rest.String())
	}
	if l.err != nil {
		return fmt.Errorf("writing the job's log: %w", l.err)
	}
	return nil
}

// oneLine makes text fit for a line of a terminal.
func oneLine(text string) string {
	return clip(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " "), 2000)
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
