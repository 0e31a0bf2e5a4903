package event

import (
	"fmt"

	"github.com/muster/muster/mission/ids"
)

// Moved is a change of the line: it is cut to Keep entries, and Landed is added.
// With Evicted, it is a rewind.
type Moved struct {
	Keep    int         `json:"keep"`
	Landed  []Entry     `json:"landed,omitempty"`
	Evicted []Rejection `json:"evicted,omitempty"`
	// Withdrawal marks a rewind that a person asked for. It may go below the last
	// full check, and Floor is then the entries that an earlier one covered.
	Withdrawal bool `json:"withdrawal,omitempty"`
	Floor      int  `json:"floor,omitempty"`
}

// Entry is a unit's or a milestone's place on the line. From there on, its
// proofs must hold.
type Entry struct {
	Change
	// Commit is the tip once it has landed. An empty change adds no commit.
	Commit ids.Commit `json:"commit"`
}

// Rejection is a change that cannot be on the line. With neither Conflicts nor
// Broke, nothing is known against it: a change under it has been taken off, and
// it must be proved again without that.
type Rejection struct {
	Change
	Conflicts []string `json:"conflicts,omitempty"`
	Broke     *Failure `json:"broke,omitempty"`
}

// Proof is a proof or a guard, with the surroundings in which it runs. Equal
// ones share their passes. One with no command stands for the setup alone.
type Proof struct {
	Command string `json:"command"`
	// Setting is a digest of its setup, constants, access and time limit.
	Setting string `json:"setting"`
	// BaseJudges marks its run with the base's tests, scripts and settings in
	// place of the commit's own.
	BaseJudges bool `json:"base_judges,omitempty"`
}

// Failure is a failed run of a proof or a guard.
type Failure struct {
	Proof Proof `json:"proof"`
	// Owner is the unit whose proof it is; a guard has none.
	Owner  ids.Unit `json:"owner,omitempty"`
	Reason string   `json:"reason"`
	Output string   `json:"output,omitempty"`
	// MissingProgram is a program that the proof calls, and that is not installed.
	MissingProgram string `json:"missing_program,omitempty"`
	// Softened says, of a run under the base's judges, that what fails there failed
	// on the base too.
	Softened bool `json:"softened,omitempty"`
	// Intermittent says that it also passed on that commit.
	Intermittent bool `json:"intermittent,omitempty"`
	// Rewritten are tracked files that setup changes there and did not before,
	// and that therefore belong in the commit.
	Rewritten []string `json:"rewritten,omitempty"`
}

func (f *Failure) Error() string {
	return fmt.Sprintf("`%s`: %s\n%s", f.Proof.Command, f.Reason, f.Output)
}

// Checked says that a full check passed on the first Floor entries of the line.
type Checked struct {
	Floor  int        `json:"floor"`
	Commit ids.Commit `json:"commit"`
	// Obligations are all that the check found to hold. Version 1 of the format
	// has none.
	Obligations []Obligation `json:"obligations"`
}

// Obligation is a mission's guards, or the proofs of one unit or milestone.
type Obligation struct {
	Mission ids.Mission `json:"mission"`
	// Unit is its name, and empty for the guards.
	Unit     string   `json:"unit,omitempty"`
	Commands []string `json:"commands"`
	// RanOn is set for an effect that changed no file. Its proofs ran once, on
	// this commit, and no check runs them again.
	RanOn ids.Commit `json:"ran_on,omitempty"`
}

// Flaky is a command that both failed and passed on a commit, with no change to blame.
type Flaky struct {
	Command string     `json:"command"`
	Commit  ids.Commit `json:"commit"`
}
