// Package invalid marks the errors that a caller's input caused, for the
// packages that are built on mission.
package invalid

import (
	"fmt"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
)

// Wrap makes err match [mission.ErrInvalid], and adds no words. It returns nil for nil.
func Wrap(err error) error {
	if err == nil {
		return nil
	}
	return fault.Wrap(fault.Code, inputError{err})
}

// Errorf is [fmt.Errorf] and [Wrap].
func Errorf(format string, args ...any) error { return Wrap(fmt.Errorf(format, args...)) }

type inputError struct{ error }

func (e inputError) Unwrap() []error { return []error{e.error, mission.ErrInvalid} }
