package swarm

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	"github.com/muster/muster/internal/tasklog"
)

// eventVersion is the format of the records that follow a tasklog.Opened.
const eventVersion = 2

// encodeEvent appends what json.Marshal would, but without reflection and with
// Output and State byte for byte, so that a resume sees what the live run saw.
func encodeEvent(e *tasklog.Event, buf []byte) []byte {
	o := object{buf: append(buf, '{')}
	o.text("task", e.Task)
	o.int("attempt", int64(e.Attempt))
	o.verbatim("output", e.Output)
	o.text("origin", string(e.Origin))
	o.text("cause", string(e.Cause))
	o.text("error", e.Error)
	o.texts("reset", e.Reset)
	o.verbatim("state", e.State)
	o.flag("free", e.Free)
	o.flag("exhausted", e.Exhausted)
	o.text("digest", e.Digest)
	o.flag("uncertain", e.Uncertain)
	o.flag("once", e.Once)
	o.int("steering", int64(e.Steering))
	o.flag("fresh", e.Fresh)
	o.text("spec", e.Spec)
	o.text("hash", e.Hash)
	o.int("version", int64(e.Version))
	o.flag("keep_failed", e.KeepFailed)
	return append(o.buf, '}')
}

func decodeEvent(data []byte) (tasklog.Event, error) {
	if e, ok := decodePlainEvent(data); ok {
		return e, nil
	}
	var e tasklog.Event
	err := json.Unmarshal(data, &e)
	return e, err
}

// decodePlainEvent reads the starts and ends that make up nearly all of a log.
func decodePlainEvent(data []byte) (e tasklog.Event, ok bool) {
	rest, ok := bytes.CutPrefix(data, []byte(`{"task":"`))
	if !ok {
		return e, false
	}
	end := bytes.IndexByte(rest, '"')
	if end < 0 || bytes.IndexByte(rest[:end], '\\') >= 0 {
		return e, false
	}
	e.Task = string(rest[:end])
	rest, ok = bytes.CutPrefix(rest[end:], []byte(`","attempt":`))
	if !ok {
		return e, false
	}
	for digits := 0; digits < 9 && len(rest) > 0 && isDigit(rest[0]); digits++ {
		e.Attempt = e.Attempt*10 + int(rest[0]-'0')
		rest = rest[1:]
	}
	rest, ok = bytes.CutSuffix(rest, []byte(`}`))
	if !ok || len(rest) == 0 {
		return e, ok
	}
	rest, ok = bytes.CutPrefix(rest, []byte(`,"output":`))
	// A copy, lest each output pin the buffer that its record was read into.
	e.Output = bytes.Clone(rest)
	return e, ok && json.Valid(rest)
}

// compact returns a copy of raw that can stand in a record.
func compact(raw json.RawMessage) (json.RawMessage, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	if !utf8.Valid(raw) {
		return nil, errNotUTF8
	}
	buf := bytes.NewBuffer(make([]byte, 0, len(raw)))
	err := json.Compact(buf, raw)
	return buf.Bytes(), err
}
