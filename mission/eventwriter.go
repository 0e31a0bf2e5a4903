package mission

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"unicode"
	"unicode/utf16"
)

// EventWriter writes events as JSON Lines. Each line is one [Event], as
// json.Unmarshal reads it, and is written whole, at once. It has no character
// that a terminal obeys or that any reader takes for the end of a line.
//
// It is safe for concurrent use, so several runs may share one.
type EventWriter struct {
	mu  sync.Mutex
	w   io.Writer
	err error
}

// NewEventWriter returns an EventWriter that writes to w.
func NewEventWriter(w io.Writer) *EventWriter { return &EventWriter{w: w} }

// Observe writes an event, and fits [Config.Observe]. After a failure it writes
// no more, so that what was written has no gap.
func (w *EventWriter) Observe(e Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return
	}
	line, err := eventLine(e)
	if err == nil {
		_, err = w.w.Write(line)
	}
	if err != nil {
		w.err = fmt.Errorf("write event %d of run %s: %w", e.Seq, e.Run, err)
	}
}

// Err returns the failure of Observe, if there was one.
func (w *EventWriter) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

func eventLine(e Event) ([]byte, error) {
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(e); err != nil {
		return nil, err
	}
	// JSON escapes only the controls of ASCII. The others can only be inside strings.
	line := make([]byte, 0, text.Len())
	for _, r := range text.String() {
		if r == '\n' || unicode.IsPrint(r) {
			line = append(line, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	return line, nil
}
