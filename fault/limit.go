package fault

import (
	"errors"
	"time"
)

type limitError struct {
	error
	end time.Time
}

func (e *limitError) Unwrap() error { return e.error }

// LimitedUntil says that err is a usage limit which ends at a known time, and
// gives it the cause [UsageLimit]. It returns err as it is if that is nil or
// the time is zero.
func LimitedUntil(end time.Time, err error) error {
	if err == nil || end.IsZero() {
		return err
	}
	return Because(UsageLimit, &limitError{err, end})
}

// ResumeAt returns when the usage limit behind err ends, or the zero time if
// there is none or its end is not known. The time may have passed.
func ResumeAt(err error) time.Time {
	if e, ok := errors.AsType[*limitError](err); ok {
		return e.end
	}
	return time.Time{}
}
