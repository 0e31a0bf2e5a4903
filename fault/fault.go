// Package fault says where a failure came from. Every error that Muster
// reports has one of four origins, so that a caller knows whether to try
// again, change the model, fix the code, or ask a person.
package fault

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// Origin is where a failure came from.
type Origin string

// The four origins.
const (
	// Infra is the machine, the network, a credential or a service. The same
	// work may succeed later, and costs no attempt.
	Infra Origin = "infra"
	// Model is an agent that refused, looped, or gave an unusable answer.
	Model Origin = "model"
	// Code is work that was done and did not hold: a command or proof failed.
	Code Origin = "code"
	// Policy is a rule or a person saying no.
	Policy Origin = "policy"
)

// Error is an error with an origin.
type Error struct {
	Origin Origin
	Err    error
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Errorf is [fmt.Errorf] with an origin.
func Errorf(origin Origin, format string, args ...any) error {
	return &Error{Origin: origin, Err: fmt.Errorf(format, args...)}
}

// Wrap gives err an origin, in place of any that it had. It returns nil for nil.
func Wrap(origin Origin, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Origin: origin, Err: err}
}

// OriginOf returns the outermost origin in err's chain. An error without one
// is [Infra], and nil has the empty origin.
func OriginOf(err error) Origin {
	if err == nil {
		return ""
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Origin
	}
	return Infra
}

// ErrPanic is in the chain of an error that [Recover] made from a panic.
var ErrPanic = errors.New("panic")

// Recover turns a panic into an [Infra] error that carries the stack. Defer it
// directly around a call into code that a user supplied:
//
//	defer fault.Recover(&err, "the plan")
func Recover(err *error, what string) {
	if v := recover(); v != nil {
		*err = Errorf(Infra, "%w in %s: %v\n%s", ErrPanic, what, v, debug.Stack())
	}
}
