package mission

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// wireSentinels are the errors that keep their identity between a run and a
// plan in another process, by their names on the wire.
var wireSentinels = map[string]error{
	"canceled":        context.Canceled,
	"deadline":        context.DeadlineExceeded,
	"panic":           fault.ErrPanic,
	"invalid":         ErrInvalid,
	"unknown_run":     ErrUnknownRun,
	"resume_mismatch": ErrResumeMismatch,
	"parked":          ErrParked,
	"declined":        ErrDeclined,
	"budget":          model.ErrBudget,
	"unavailable":     model.ErrUnavailable,
	"too_long":        model.ErrContext,
	"no_key":          model.ErrNoKey,
	"no_model":        tier.ErrNoModel,
	"not_installed":   agent.ErrNotInstalled,
	"not_logged_in":   agent.ErrNotLoggedIn,
	"leased":          ledger.ErrLeased,
	"corrupt":         ledger.ErrCorrupt,
	"credential":      workspace.ErrCredential,
	"unreachable":     workspace.ErrUnreachable,
	"push_refused":    workspace.ErrRefused,
	"moved":           workspace.ErrMoved,
	"checked_out":     workspace.ErrCheckedOut,
}

// wireError is all that errors.Is, errors.As and package fault can tell of an error.
type wireError struct {
	Message   string
	Origin    fault.Origin
	Cause     fault.Cause
	ResumeAt  time.Time
	Sentinels []string
	Mistakes  Mistakes
	// Calls are the calls whose errors it wraps. The run still has those, and
	// puts them back in the chain of the plan's error.
	Calls []int
}

// callError stands, in the plan's process, for the error of a call.
type callError int

func (callError) Error() string { return "the error of a call" }

func encodeError(err error) *wireError {
	if err == nil {
		return nil
	}
	w := &wireError{Message: err.Error(), Origin: fault.OriginOf(err), Cause: fault.CauseOf(err), ResumeAt: fault.ResumeAt(err), Calls: callsIn(err)}
	w.Mistakes, _ = errors.AsType[Mistakes](err)
	for name, sentinel := range wireSentinels {
		if errors.Is(err, sentinel) {
			w.Sentinels = append(w.Sentinels, name)
		}
	}
	return w
}

// callsIn returns every [callError] in err's tree, where errors.As finds only the first.
func callsIn(err error) (calls []int) {
	switch err := err.(type) { //nolint:errorlint // this is the walk
	case callError:
		return []int{int(err)}
	case interface{ Unwrap() error }:
		return callsIn(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			calls = append(calls, callsIn(inner)...)
		}
	}
	return calls
}

// decode returns the error, with more errors in its chain.
func (w *wireError) decode(chain ...error) error {
	if w == nil {
		return nil
	}
	if len(w.Mistakes) > 0 {
		chain = append(chain, w.Mistakes)
	}
	for _, name := range w.Sentinels {
		chain = append(chain, wireSentinels[name]) // Join drops one that only a later version has
	}
	err := errors.New(w.Message)
	if matches := errors.Join(chain...); matches != nil {
		err = kindError{err, matches}
	}
	if !w.ResumeAt.IsZero() {
		err = fault.LimitedUntil(w.ResumeAt, err)
	}
	return fault.Because(w.Cause, fault.Wrap(w.Origin, err))
}
