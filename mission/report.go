package mission

import (
	"time"

	"github.com/muster/muster/council"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/tier"
)

// Status is how a run or a unit stands.
type Status = event.Status

// A run is Running, Interrupted, Delivered, Failed, Parked or Refused; or Pending,
// while an answer or a retry waits for its resume. A unit is Pending,
// Delivered, Skipped, Failed, Blocked, Parked or Rejected.
const (
	Running     = event.StatusRunning
	Interrupted = event.StatusInterrupted
	Delivered   = event.StatusDelivered
	Failed      = event.StatusFailed
	Parked      = event.StatusParked
	Refused     = event.StatusRefused
	Pending     = event.StatusPending
	Skipped     = event.StatusSkipped
	Blocked     = event.StatusBlocked
	Rejected    = event.StatusRejected
)

// Step is how far a pending unit has come.
type Step string

// The steps, in order. A landed unit is delivered once the tip has been checked.
const (
	Working = Step(journal.Working)
	Proving = Step(journal.Proving)
	Landing = Step(journal.Landing)
	Landed  = Step(journal.Landed)
)

// Evidence is how much a unit's passing proofs say about its change.
type Evidence = event.Evidence

// The grades, from the strongest.
const (
	ProofWasRed  = event.ProofWasRed
	OwnTestsFail = event.OwnTestsFail
	NothingBroke = event.NothingBroke
)

// JudgeEdit is a change to a file that judges the work.
type JudgeEdit = event.JudgeEdit

// Report is the state of a run: a fold over its events.
type Report struct {
	Run    string       `json:"run"`
	Dir    string       `json:"dir"`
	Status Status       `json:"status"`
	Origin fault.Origin `json:"origin"`
	// Branch and Commit are empty until something is delivered.
	Branch string `json:"branch"`
	Commit string `json:"commit"`
	// Cost counts a request that was never settled at its worst case.
	Cost  tier.USD     `json:"cost_usd"`
	Units []UnitReport `json:"units"`
	// Reserved is the part of Cost that is only the worst case of requests under way.
	Reserved tier.USD `json:"reserved_usd,omitzero"`

	// Passed is what holds on Commit, as its full check recorded it.
	Passed []PassedProof `json:"passed,omitempty"`
	// Tokens are those of the requests that were settled.
	Tokens        tier.Usage            `json:"tokens,omitzero"`
	TokensByModel map[string]tier.Usage `json:"tokens_by_model,omitempty"`

	Cause fault.Cause `json:"cause,omitempty"`
	Error string      `json:"error,omitempty"`
	// ResumeAt is when the usage limit that stopped the run ends.
	ResumeAt time.Time `json:"resume_at,omitzero"`
	Goal     string    `json:"goal"`
	Contract string    `json:"contract,omitempty"`
	Repo     string    `json:"repo"`
	Owner    string    `json:"owner,omitempty"`
	Base     string    `json:"base"`
	Budget   tier.USD  `json:"budget_usd"`
	// SharedBudget is set if Budget is that of several runs together; see [Runs.SharedBudget].
	SharedBudget string `json:"shared_budget,omitempty"`
	// BaseRef is what Base was resolved from.
	BaseRef       string `json:"base_ref,omitempty"`
	DefaultBranch string `json:"default_branch,omitempty"`
	// SnapshotOf is set if Base holds the user's uncommitted changes, and is its parent.
	SnapshotOf string `json:"snapshot_of,omitempty"`
	// Unmetered is set if an agent ran whose cost Muster cannot know.
	Unmetered   bool                `json:"unmetered,omitempty"`
	CostByModel map[string]tier.USD `json:"cost_by_model,omitempty"`
	Agent       string              `json:"agent"`
	Sandbox     string              `json:"sandbox"`
	Started     time.Time           `json:"started"`
	Ended       time.Time           `json:"ended,omitzero"`
	// Parent and Successor link the runs of a proposal or an amendment.
	Parent    string `json:"parent,omitempty"`
	Successor string `json:"successor,omitempty"`
	// Inherits is the branch that an amendment has taken over, also before it delivers.
	Inherits string `json:"inherits,omitempty"`
	// Uncarried are the units that the branch has, and that are not proved again yet
	// after an amendment or a retry. Until they are, the branch stays as it was.
	Uncarried []string `json:"uncarried,omitempty"`
	// Effects are those that have started, in the runs that this one amends too.
	Effects []Effect `json:"effects,omitempty"`

	Missions   []MissionReport `json:"missions,omitempty"`
	Milestones []UnitReport    `json:"milestones,omitempty"`
	Rulings    []Ruling        `json:"council,omitempty"`
	// Parked is the work that waits for a decision, or for a resume after
	// one. [Run] and [Runs.Status] fill it; a [Tracker] does not.
	Parked []ParkedUnit `json:"parked,omitempty"`
	// Flaky lists the commands that both failed and passed on one tree.
	Flaky []string `json:"flaky,omitempty"`
	// Warnings are failures that stopped nothing, such as a notification's.
	Warnings []string `json:"warnings,omitempty"`
}

// Effect is one start of a command that parks or has access.
type Effect struct {
	Run     string `json:"run"`
	Mission string `json:"mission"`
	Unit    string `json:"unit"`
	Command string `json:"command"`
	// RanOn is the commit that it ran on.
	RanOn string `json:"ran_on"`
}

// PassedProof is a guard or a proof that passes in a fresh clone of the delivered commit.
type PassedProof struct {
	Mission string `json:"mission"`
	// Unit is the unit or milestone whose proof it is. A guard has none.
	Unit    string `json:"unit,omitempty"`
	Command string `json:"command"`
	// Item is the $MUSTER_ITEM that it passes with.
	Item string `json:"item,omitempty"`
	// RanOn is set only for an effect that changed no file, such as a deploy.
	// Its proof ran once, on this commit, and says nothing of the delivered one.
	RanOn string `json:"ran_on,omitempty"`
	// Flaky says that it has also failed in this run, with no change to blame.
	Flaky bool `json:"flaky,omitempty"`
}

// MissionReport is the state of one mission of a run.
type MissionReport struct {
	ID     string   `json:"id"`
	Hash   string   `json:"hash"`
	Guards []string `json:"guards,omitempty"`
	// Commit is the checked tip that it ended on.
	Commit string `json:"commit,omitempty"`
	// Dropped names the units that an amendment took out of it.
	Dropped []string `json:"dropped,omitempty"`
	// Units is filled by [Handle.Mission]; a Report lists them by itself.
	Units []UnitReport `json:"-"`
}

// UnitReport is the state of one unit or milestone.
type UnitReport struct {
	ID       string       `json:"id"`
	Status   Status       `json:"status"`
	Origin   fault.Origin `json:"origin"`
	Attempts int          `json:"attempts"`
	Cached   bool         `json:"cached"`
	Model    string       `json:"model"`

	Mission string `json:"mission"`
	// Digest is the same for two units, of any runs, that ask for the same work.
	Digest string    `json:"digest,omitempty"`
	Tier   tier.Tier `json:"tier,omitempty"`
	Needs  []string  `json:"needs,omitempty"`
	Proofs []string  `json:"proofs,omitempty"`
	Step   Step      `json:"step,omitempty"`
	// Item is its [Unit.Item].
	Item string `json:"item,omitempty"`
	// Cause is that of its failure.
	Cause fault.Cause `json:"cause,omitempty"`
	// Error is why it failed, or why its last attempt did.
	Error string `json:"error,omitempty"`
	// Summary is the agent's own account of its change, with its caveats. Nothing has checked it.
	Summary string `json:"summary,omitempty"`
	// Question is what its agent waits to hear about; see [Runs.Answer].
	Question string `json:"question,omitempty"`
	// Tries are the changes that agents finished for it in this run, if any was not accepted.
	Tries []Try `json:"tries,omitempty"`
	// ByHand says that its change is a person's; see [Retry.From].
	ByHand bool `json:"by_hand,omitempty"`
	// Fate is what an amendment made of it, at the start of this run. Unread says that
	// its change was made under another contract, and nobody has read it under this one.
	Fate   Fate `json:"fate,omitempty"`
	Unread bool `json:"unread,omitempty"`
	// Commit is its commit on the tip. A command that changed no file has none.
	Commit string     `json:"commit,omitempty"`
	Cost   tier.USD   `json:"cost_usd,omitzero"`
	Tokens tier.Usage `json:"tokens,omitzero"`
	// CacheMiss says why no cached patch was used.
	CacheMiss string `json:"cache_miss,omitempty"`
	// OwnTests are the proofs that rest on tests which the unit wrote itself.
	OwnTests []string `json:"own_tests,omitempty"`
	// Evidence grades what a prompt unit's proofs say of its change.
	Evidence Evidence `json:"evidence,omitempty"`
	// Edits are its changes to what judges it, but for new tests and fixtures.
	Edits []JudgeEdit `json:"edits,omitempty"`
	// LostTests passed before it, and are gone or skipped with it.
	LostTests []string `json:"lost_tests,omitempty"`
	// Contested are the reasons why its change lands only once it has been read,
	// and OldFailures is what the old judges printed.
	Contested   []string `json:"contested,omitempty"`
	OldFailures string   `json:"old_failures,omitempty"`
	// ReadByPerson says that a person approved its change, and not only a model.
	ReadByPerson bool `json:"read_by_person,omitempty"`
	// SupersededBy is the unit that ended its proofs.
	SupersededBy string    `json:"superseded_by,omitempty"`
	Started      time.Time `json:"started,omitzero"`
	Ended        time.Time `json:"ended,omitzero"`
}

// Try is a change that an agent finished; see [Runs.DiffOfTry].
type Try struct {
	Model string   `json:"model"`
	Cost  tier.USD `json:"cost_usd,omitzero"`
	// Failure is the first line of why it was not accepted, if it was not.
	Failure string `json:"failure,omitempty"`
}

// UnitID returns the name by which the run's events know the unit.
func (u UnitReport) UnitID() ids.Unit { return ids.Mission(u.Mission).Unit(u.ID) }

// NeedsReader reports whether its change is contested, and no person has approved it.
func (u UnitReport) NeedsReader() bool { return len(u.Contested) > 0 && !u.ReadByPerson }

// Ruling is the council's decision on a mission's spec, or on a unit's diff.
type Ruling struct {
	Mission string `json:"mission"`
	Unit    string `json:"unit,omitempty"`
	council.Decision
}

// ParkedUnit is exactly what an approval would start.
type ParkedUnit struct {
	Task    string `json:"task_id"`
	Mission string `json:"mission"`
	Unit    string `json:"unit"`
	Reason  string `json:"reason"`
	// Digest names this park record; see [Decision.Digest].
	Digest  string   `json:"digest"`
	Command string   `json:"command,omitempty"`
	Prompt  string   `json:"prompt,omitempty"`
	Proofs  []string `json:"proofs"`
	Access  Access   `json:"access,omitzero"`
	// Item is its [Unit.Item].
	Item string `json:"item,omitempty"`
	// Question is set if its agent has asked one. An approval then goes on with no answer.
	Question string `json:"question,omitempty"`
	// Earlier are the effects that have started before this one.
	Earlier []Effect `json:"earlier,omitempty"`
	// Landing is set if the unit's work is done, and an approval lands its
	// change: see [Runs.Diff]. Nothing but its proofs runs then.
	Landing bool `json:"landing,omitempty"`
	// Commit is the checked commit that it will start from.
	Commit string `json:"commit"`
	// Uncertain is set if it was started before, and may have had its effect.
	Uncertain bool `json:"uncertain,omitempty"`
	// Failure is how its last start failed, if that is known.
	Failure string `json:"failure,omitempty"`
	// Approved is set once it is approved; a resume then runs it.
	Approved   bool   `json:"approved,omitempty"`
	ApprovedBy string `json:"approved_by,omitempty"`
	// BaseMoved is how many commits the base ref has gained since the run
	// began. Only [Runs.BaseMoved] asks the repository, so a caller sets it.
	BaseMoved *int `json:"base_moved,omitempty"`
}
