package fault

import "errors"

// Cause says what kind of failure an error is, more closely than its [Origin].
// It is stored with the failure, so a program that reads a run can act on it
// and need not read the message. A failure may have none, and later versions
// may add more.
type Cause string

// The causes.
const (
	// Budget is a request that did not fit in what is left of the budget.
	Budget Cause = "budget"
	// Setup is a failure of the plan's setup commands.
	Setup Cause = "setup"
	// Baseline is a guard that fails, or a unit that passes, before any work.
	Baseline Cause = "baseline"
	// Council is a NO_GO.
	Council Cause = "council"
	// Command is a unit's command that failed.
	Command Cause = "command"
	// NoChange is an agent that left nothing to prove.
	NoChange Cause = "no_change"
	// Forbidden is a change to a file that the unit may not change.
	Forbidden Cause = "forbidden"
	// Proof is a change that fails one of the unit's own proofs.
	Proof Cause = "proof"
	// Conflict is a change that does not merge with what has landed.
	Conflict Cause = "conflict"
	// Broke is a change that breaks a guard or a proof once it is merged.
	Broke Cause = "broke"
	// Question is an agent that stopped to ask a person.
	Question Cause = "question"
	// NoModel is work for an agent with no model that can do it.
	NoModel Cause = "no_model"
	// Outage is a model that is still down or busy after retries. Waiting may
	// mend it, as it will not mend a bad key or an empty account.
	Outage Cause = "outage"
	// UsageLimit is a quota, a spending limit or a subscription's allowance that
	// is used up. [ResumeAt] says when it ends, if the provider did.
	UsageLimit Cause = "usage_limit"
)

type causeError struct {
	error
	cause Cause
}

func (e *causeError) Unwrap() error { return e.error }

// Because gives err a cause, in place of any that it had. It returns err as it
// is if that is nil or the cause is empty.
func Because(cause Cause, err error) error {
	if err == nil || cause == "" {
		return err
	}
	return &causeError{err, cause}
}

// CauseOf returns the outermost cause in err's chain, or "".
func CauseOf(err error) Cause {
	if e, ok := errors.AsType[*causeError](err); ok {
		return e.cause
	}
	return ""
}
