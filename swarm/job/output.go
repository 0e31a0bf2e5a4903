package job

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"

	"github.com/muster/muster/internal/text"
)

const maxLog = 64 << 20

// jobLog passes output on to [Hooks.Log] until that is nearly full, and keeps
// the ends of the rest for last. A failure to write is kept for finish, so that
// it does not pass for the command's.
type jobLog struct {
	mu   sync.Mutex
	w    io.Writer
	room int
	rest text.Ends
	err  error
}

func newLog(w io.Writer) *jobLog {
	if w == nil {
		w = io.Discard
	}
	// A stray byte grows threefold when it is made valid.
	return &jobLog{w: w, room: maxLog - 4*text.DefaultEnds}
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
	if rest := l.rest.String(); l.err == nil && rest != "" {
		_, l.err = io.WriteString(l.w, rest)
	}
	if l.err != nil {
		return fmt.Errorf("writing the job's log: %w", l.err)
	}
	return nil
}

// oneLine makes s fit for a line of a terminal.
func oneLine(s string) string {
	return text.Clip(strings.Join(strings.FieldsFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " "), 2000)
}
