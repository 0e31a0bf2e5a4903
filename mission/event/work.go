package event

import (
	"time"

	"github.com/muster/muster/mission/ids"
)

// Working says that an agent, an effect, or a command on another machine starts.
type Working struct {
	Task ids.Task `json:"task"`
	// Change has no Snapshot yet.
	Change
	Model     string `json:"model,omitempty"`
	CacheMiss string `json:"cache_miss,omitempty"`
	Unmetered bool   `json:"unmetered,omitempty"`
	// Effect is the command, if it may act on the world outside its checkout.
	Effect string `json:"effect,omitempty"`
}

// Worked is what an agent or an effect has made, recorded before anything is run on
// it. That can be slow or fail, and the work must not be done again for it.
type Worked struct {
	Change
	// Unfinished says that the worker was stopped, or is still at work.
	Unfinished bool `json:"unfinished,omitempty"`
	// Marked are files that may still hold conflict markers.
	Marked []string `json:"marked,omitempty"`
}

// Said is an agent's own account of the change that it has finished.
type Said struct {
	Unit    ids.Unit `json:"task"`
	Summary string   `json:"summary,omitempty"`
	// Model is empty if the account came from the cache, with its patch.
	Model string `json:"model,omitempty"`
	// StrongProof says that a proof which the agent did not write was red before it
	// began. That is looked into only where it could sway the choice of a model.
	StrongProof bool `json:"strong_proof,omitempty"`
}

// Waiting says that a model which has no fallback is out of reach for now.
type Waiting struct {
	Task   ids.Task `json:"task"`
	Model  string   `json:"model"`
	Reason string   `json:"reason"`
	// Until is when its usage limit ends, or when the wait for an outage is given up.
	Until time.Time `json:"until"`
	// Stops says that the run does not wait, and is to be resumed then.
	Stops bool `json:"stops,omitempty"`
}

// Evidence is how much a unit's passing proofs say about its change.
type Evidence string

// The grades, from the strongest.
const (
	// ProofWasRed: a proof that was there already failed before the change.
	ProofWasRed Evidence = "proof_was_red"
	// OwnTestsFail: the tests that the unit wrote fail without the rest of its change.
	OwnTestsFail Evidence = "own_tests_fail"
	// NothingBroke: all passes as before, which is all that a refactoring can show.
	NothingBroke Evidence = "nothing_broke"
)

// Vetted is the judgement of a prompt unit's change that passes its proofs.
type Vetted struct {
	Unit     ids.Unit   `json:"task"`
	Snapshot ids.Commit `json:"snapshot,omitempty"`
	Evidence Evidence   `json:"evidence,omitempty"`
	// OwnTests are its proofs that fail without the tests that it wrote.
	OwnTests []string `json:"own_tests"`
	// Edits leave out tests and fixtures that are new.
	Edits []JudgeEdit `json:"edits,omitempty"`
	// LostTests passed before it, and are gone or skipped with it.
	LostTests []string `json:"lost_tests,omitempty"`
	// Contested are the reasons why it must be read before it lands, and Output
	// is what the old judges printed.
	Contested []string `json:"contested,omitempty"`
	Output    string   `json:"output,omitempty"`
	// Disputed says that one of the reasons is its agent's word that a failing test is wrong.
	Disputed bool `json:"disputed,omitempty"`
}

// JudgeEdit is a change to a file that judges: a test, a fixture, a runner's
// settings, a check or setup script, or CI configuration.
type JudgeEdit struct {
	Path string `json:"path"`
	// Lost are the lines that it no longer has.
	Lost []string `json:"lost,omitempty"`
	// Unprotected says that the plan allowed the edit in advance.
	Unprotected bool `json:"unprotected,omitempty"`
}

// Notified says that a reviewer was told of a snapshot, or of a park record.
type Notified struct {
	Unit     ids.Unit   `json:"task"`
	Snapshot ids.Commit `json:"snapshot,omitempty"`
	// Park is the record's digest.
	Park string `json:"park,omitempty"`
}
