// Package transcript handles the text that passes between Muster and any
// agent: the log of what it does, bounded output, and typed answers.
package transcript

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"

	"github.com/muster/muster/internal/text"
)

const (
	lineRunes   = 120
	outputBytes = 8 << 10
)

// Recorder writes an agent's log and reports its progress. Its methods are safe
// for concurrent use.
type Recorder struct {
	mu       sync.Mutex
	dir      string
	log      io.Writer
	progress func(string)
	redact   func(string) string
}

// New returns a Recorder for an agent that works in dir. Any argument may be zero.
func New(dir string, log io.Writer, progress func(string), redact func(string) string) *Recorder {
	if log == nil {
		log = io.Discard
	}
	if progress == nil {
		progress = func(string) {}
	}
	if redact == nil {
		redact = func(s string) string { return s }
	}
	return &Recorder{dir: dir, log: log, progress: progress, redact: redact}
}

// Redact takes the job's secrets out of s. Call it before cutting text short,
// because half of a secret is no longer recognised.
func (r *Recorder) Redact(s string) string { return r.redact(s) }

// Write logs p as it is. It never fails: a full log must not stop an agent.
func (r *Recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, _ = r.log.Write(p)
	return len(p), nil
}

// Say logs what the agent said or was told, if anything.
func (r *Recorder) Say(text string) {
	text = strings.TrimRight(text, "\n")
	if strings.TrimSpace(text) != "" {
		fmt.Fprintln(r, text)
	}
}

// Output logs the start and end of what a tool printed.
func (r *Recorder) Output(s string) { r.Say(text.ClipMiddle(r.redact(s), outputBytes)) }

// Act logs an action and reports it as progress.
func (r *Recorder) Act(action string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintln(r.log, "> "+action)
	action = r.redact(action)
	if r.dir != "" {
		// The checkout's path would fill the line.
		action = strings.ReplaceAll(action, r.dir+"/", "")
	}
	r.progress(Line(action, lineRunes))
}

// Line makes s one printable line of at most limit runes and an ellipsis.
func Line(s string, limit int) string {
	var line []rune
	gap := false
	for _, c := range s {
		if c == ' ' || !unicode.IsPrint(c) {
			gap = len(line) > 0
			continue
		}
		if gap {
			line = append(line, ' ')
			gap = false
		}
		if len(line) >= limit {
			return string(line[:limit]) + "…"
		}
		line = append(line, c)
	}
	return string(line)
}
