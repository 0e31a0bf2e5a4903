package transcript

import (
	"errors"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text"
)

// ErrNotInstalled is in the chain when a program could not be started.
var ErrNotInstalled = errors.New("not installed")

const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// NewStderr returns a writer that keeps enough of a program's standard error
// for [Recorder.Exit].
func NewStderr() *text.Ends { return text.NewEnds(64 << 10) }

// Exit explains a program's exit status, and is nil for zero. A program that
// could not be started is infra; any other failure is the model's.
func (r *Recorder) Exit(who string, exit int, stderr *text.Ends) error {
	if exit == 0 {
		return nil
	}
	said := strings.TrimSpace(r.Redact(stderr.String()))
	last := Line(said[strings.LastIndexByte(said, '\n')+1:], 300)
	if last != "" {
		last = ": " + last
	}
	if exit == exitNotFound || exit == exitCannotRun {
		return fault.Errorf(fault.Infra, "%s is %w, or cannot be run in the sandbox (status %d)%s; install it on PATH, or name its folder with --agent-file", who, ErrNotInstalled, exit, last)
	}
	return fault.Errorf(fault.Model, "%s exited with status %d%s", who, exit, last)
}
