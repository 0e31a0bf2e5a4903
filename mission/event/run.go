package event

import (
	"cmp"
	"time"

	"github.com/muster/muster/council"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/tier"
)

// Status is how a run or a unit stands. Package mission says which fit each.
type Status string

// The statuses.
const (
	StatusRunning     Status = "running"
	StatusInterrupted Status = "interrupted"
	StatusDelivered   Status = "delivered"
	StatusFailed      Status = "failed"
	StatusParked      Status = "parked"
	StatusRefused     Status = "refused"
	StatusPending     Status = "pending"
	StatusSkipped     Status = "skipped"
	StatusBlocked     Status = "blocked"
	StatusRejected    Status = "rejected"
)

// Created is a run's first record.
type Created struct {
	// Version is that of the run's format.
	Version    int        `json:"version"`
	Run        string     `json:"run"`
	Goal       string     `json:"goal"`
	Contract   string     `json:"contract"`
	PlanDigest string     `json:"plan_digest"`
	Repo       string     `json:"repo"`
	Owner      string     `json:"owner,omitempty"`
	Base       ids.Commit `json:"base"`
	// BaseRef is what Base was resolved from, and BaseBranch the branch that it
	// named, if it named one.
	BaseRef       string    `json:"base_ref,omitempty"`
	BaseBranch    string    `json:"base_branch,omitempty"`
	DefaultBranch string    `json:"default_branch,omitempty"`
	Created       time.Time `json:"created"`
	// SnapshotOf is set if Base holds a working tree's uncommitted changes, and is its parent.
	SnapshotOf ids.Commit `json:"snapshot_of,omitempty"`
	// Ancestors are the runs that this one was proposed or amended from, oldest first.
	Ancestors []string `json:"ancestors,omitempty"`
	// SharedBudget names the budget that the run shares with others, if it does.
	SharedBudget string `json:"shared_budget,omitempty"`
	// Checkout is the user's clone of Repo, whose git settings apply.
	Checkout string `json:"checkout,omitempty"`
	// Named says that a person chose Branch, so that others may make one of that name too.
	Named bool `json:"named,omitempty"`
	// Amends is set from the first amendment on, and so is Branch, if it is not before.
	Amends *Amendment `json:"amends,omitempty"`
	Branch string     `json:"branch,omitempty"`
}

// BranchName returns the name of the run's branch.
func (c Created) BranchName() string { return cmp.Or(c.Branch, "muster/"+c.Run) }

// Parent returns the run that this one follows, or "".
func (c Created) Parent() string {
	if len(c.Ancestors) == 0 {
		return ""
	}
	return c.Ancestors[len(c.Ancestors)-1]
}

// IsProposal reports whether the run began as a copy of its parent.
func (c Created) IsProposal() bool {
	return c.Parent() != "" && (c.Amends == nil || c.Amends.From != c.Parent())
}

// Opened starts a run or a resume.
type Opened struct {
	Budget  tier.USD `json:"budget_usd"`
	Agent   string   `json:"agent"`
	Sandbox string   `json:"sandbox"`
	// Models are the ids of those that the agent can use.
	Models []string `json:"models,omitempty"`
	// Portable says that each commit the ledger names is on the remote, and
	// Shares that the run has any refs there beside its branch.
	Portable bool `json:"portable,omitempty"`
	Shares   bool `json:"shares,omitempty"`
}

// Ended is how a run or a resume ended. One that was killed has none.
type Ended struct {
	Status Status       `json:"status"`
	Origin fault.Origin `json:"origin,omitempty"`
	Cause  fault.Cause  `json:"cause,omitempty"`
	Error  string       `json:"error,omitempty"`
}

// Closed hands the run over to a proposal, or to an amendment.
type Closed struct {
	Successor string `json:"successor"`
	Amended   bool   `json:"amended,omitempty"`
}

// Inherited says that a proposal has all the records of its parent.
type Inherited struct {
	From string `json:"from"`
}

// Delivered says that the branch holds the first Units entries of the line.
type Delivered struct {
	Branch string     `json:"branch"`
	Commit ids.Commit `json:"commit"`
	Units  int        `json:"units"`
}

// Found are units' commits that the branch has, though no [Delivered] says so: a kill
// came between the push and that record.
type Found struct {
	Commits map[ids.Unit]ids.Commit `json:"commits"`
}

// Warning is a failure that stopped nothing.
type Warning struct {
	Message string `json:"message"`
}

// MissionStored outlines a mission, so that a report needs no spec.
type MissionStored struct {
	Mission ids.Mission `json:"mission"`
	Hash    string      `json:"hash"`
	Guards  []string    `json:"guards,omitempty"`
	Units   []Outline   `json:"units"`
	// Carried is set in a run that amends another.
	Carried *Carried `json:"carried,omitempty"`
}

// Outline is a unit or a milestone, as a report shows it.
type Outline struct {
	Name      string `json:"id"`
	Milestone bool   `json:"milestone,omitempty"`
	// Digest is the same for two units, of any runs, that ask for the same work.
	Digest string    `json:"digest,omitempty"`
	Tier   tier.Tier `json:"tier,omitempty"`
	Model  string    `json:"model,omitempty"`
	// Needs are names in the same mission.
	Needs      []string   `json:"needs,omitempty"`
	Proofs     []string   `json:"proofs,omitempty"`
	Supersedes []ids.Unit `json:"supersedes,omitempty"`
	Item       string     `json:"item,omitempty"`
}

// Baseline says that a mission passed its baseline, and names the units that it skips.
type Baseline struct {
	Mission ids.Mission `json:"mission"`
	Skipped []string    `json:"skipped,omitempty"`
}

// MissionOpened says that the scheduler begins or resumes a mission. Tasks that
// were in flight or had failed are pending again.
type MissionOpened struct {
	Mission ids.Mission `json:"spec"`
	// KeepFailed spares the units that had run out of attempts.
	KeepFailed bool `json:"keep_failed,omitempty"`
}

// Finished says that nothing more of a mission can run without a resume.
type Finished struct {
	Mission ids.Mission  `json:"mission"`
	Commit  ids.Commit   `json:"commit"`
	Origin  fault.Origin `json:"origin,omitempty"`
	Cause   fault.Cause  `json:"cause,omitempty"`
	Error   string       `json:"error,omitempty"`
}

// Ruling is the council's decision on a mission's spec, or on a unit's diff.
type Ruling struct {
	Mission ids.Mission `json:"mission"`
	// Unit is the name of the unit whose diff was read.
	Unit string `json:"unit,omitempty"`
	// Subject is the spec's hash, or a digest of the diff.
	Subject  string           `json:"subject"`
	Decision council.Decision `json:"decision"`
	// ByPerson says that no seat could read the diff, and a person approved it.
	ByPerson bool `json:"by_person,omitempty"`
	// Unread says that nobody could read it, and that it lands all the same.
	Unread bool `json:"unread,omitempty"`
}
