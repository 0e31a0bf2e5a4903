package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"time"

	"github.com/muster/muster/agent/internal/transcript"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/model"
)

const maxEventBytes = 16 << 20

// lineWriter calls each for every line, and drops a line that is too long.
type lineWriter struct {
	each    func([]byte)
	line    []byte
	dropped bool
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		w.dropped = w.dropped || len(w.line)+len(part) > maxEventBytes
		if !w.dropped {
			w.line = append(w.line, part...)
		}
		if part[len(part)-1] == '\n' {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	if !w.dropped && len(w.line) > 0 {
		w.each(w.line)
	}
	w.line = w.line[:0]
	w.dropped = false
}

// outcome is what a program's events say about how it went. Its exit status
// says little: a denied write exits 0, and every kind of failure exits 1.
type outcome struct {
	started, finished bool
	answer            string
	// failure is the program's own account of why it gave up.
	failure string
	// ownFault means that the failure is the model's, not the service's.
	ownFault bool
	// limitEnds is when the usage limit that refused it ends, if an event said so.
	limitEnds time.Time
}

var (
	usageLimit = regexp.MustCompile(`(?i)usage.limit|hit your .*limit|limit reached|quota|credit balance`)
	loggedOut  = regexp.MustCompile(`(?i)\b401\b|unauthorized|authenticat|/login|log ?in again|sign in again|not logged in|could not be refreshed|refresh.token|oauth/token`)
	outage     = regexp.MustCompile(`(?i)\b(429|5\d\d)\b|overloaded|high (demand|load)|at capacity|connect|timed out|timeout`)
	declined   = regexp.MustCompile(`(?i)usage polic|content.filter|invalid_prompt|flagged|max_output_tokens|output token maximum`)
)

func (o outcome) err(p program, exit int, stderr *text.Ends, rec *transcript.Recorder) error {
	why := transcript.Line(rec.Redact(o.failure), 500)
	switch {
	case why == "" && o.finished:
		return nil
	case why == "":
		err := rec.Exit(p.title, exit, stderr)
		if err == nil {
			err = fault.Errorf(fault.Model, "%s ended without a result", p.title)
		}
		if !o.started && !errors.Is(err, ErrNotInstalled) {
			return fault.Errorf(fault.Infra, "%w; it did not start, so it may need `npm install -g %s@latest`", err, p.npm)
		}
		return err
	case o.ownFault, declined.MatchString(why), errors.Is(&model.Error{Status: http.StatusBadRequest, Message: why}, model.ErrContext):
		return fault.Errorf(fault.Model, "%s gave up: %s", p.title, why)
	case usageLimit.MatchString(why), !o.limitEnds.IsZero():
		err := fault.Errorf(fault.Infra, "%w: %s is at its usage limit (%s); resume the run when the limit is lifted", model.ErrUnavailable, p.title, why)
		return fault.LimitedUntil(cmp.Or(o.limitEnds, endOfLimit(why, time.Now())), fault.Because(fault.UsageLimit, err))
	case loggedOut.MatchString(why):
		return fault.Errorf(fault.Infra, "%s is %w (%s); %s, then resume the run", p.title, ErrNotLoggedIn, why, p.logIn)
	}
	err := fault.Errorf(fault.Infra, "%w: %s failed: %s", model.ErrUnavailable, p.title, why)
	if outage.MatchString(why) {
		return fault.Because(fault.Outage, err)
	}
	return err
}

// decodeEvent decodes the fields of e that have the expected type: the programs
// change their events between versions. A line that is not JSON is logged.
func decodeEvent[E any](line []byte, e *E, rec *transcript.Recorder) bool {
	if _, bad := errors.AsType[*json.SyntaxError](json.Unmarshal(line, e)); bad {
		rec.Output(string(line))
		return false
	}
	return true
}
