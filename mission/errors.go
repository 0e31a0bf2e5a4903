package mission

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/swarm"
)

var (
	// ErrInvalid is in the chain of every error that a caller's input caused:
	// a bad Config or plan, an unknown run, a second runner, a decision that
	// cannot be made, a resume mismatch.
	ErrInvalid = errors.New("invalid input")
	// ErrUnknownRun means that no such run is stored for this owner.
	ErrUnknownRun = errors.New("unknown run")
	// ErrResumeMismatch means that a resume differs from the stored run.
	ErrResumeMismatch = errors.New("resume mismatch")
	// ErrParked means that all that is left waits for a person.
	ErrParked = swarm.ErrParked
	// ErrAmended means that the run was stopped so that an amendment could take it over.
	ErrAmended = errors.New("the run was stopped to be amended")
	// ErrDeclined means that [Config.Confirm] said no.
	ErrDeclined = fault.Wrap(fault.Policy, errors.New("the run was not confirmed"))
)

// kindError makes an error match a sentinel, without adding its words.
type kindError struct {
	error
	kind error
}

func (e kindError) Unwrap() []error { return []error{e.error, e.kind} }

func invalid(format string, args ...any) error {
	return fault.Wrap(fault.Code, kindError{fmt.Errorf(format, args...), ErrInvalid})
}

// Mistake is one thing that is wrong with a plan. [Compile] returns all of
// them in a [Mistakes].
type Mistake struct {
	// Path locates it as a plan file would: "units[2].needs".
	Path string
	// ID is the unit's or milestone's id, if it has one.
	ID      string
	Message string
	// Cause is [fault.NoModel] if the plan would be right with more models.
	Cause fault.Cause
}

func (m Mistake) String() string {
	if m.ID == "" {
		return m.Path + ": " + m.Message
	}
	return fmt.Sprintf("%s (%q): %s", m.Path, m.ID, m.Message)
}

// Mistakes is the error of an invalid plan. It matches [ErrInvalid].
type Mistakes []Mistake

func (ms Mistakes) Error() string {
	text := []byte("invalid plan:")
	for _, m := range ms {
		text = fmt.Append(text, "\n  ", m)
	}
	return string(text)
}

func (ms Mistakes) Unwrap() error {
	var cause fault.Cause
	for _, m := range ms {
		cause = cmp.Or(cause, m.Cause)
	}
	return fault.Because(cause, fault.Wrap(fault.Code, ErrInvalid))
}
