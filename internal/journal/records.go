package journal

import (
	"encoding/json"
	"time"

	"github.com/muster/muster/council"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/tier"
)

// Version is the version of a run's format.
const Version = 1

// The logs of a run, beside the scheduler's.
const (
	SpecsLog   ledger.Log = "specs"
	AnswersLog ledger.Log = "answers"
)

// The types of records.
const (
	TypeCreated   = "run.created"
	TypeOpened    = "run.opened"
	TypeEnded     = "run.ended"
	TypeClosed    = "run.closed"
	TypeInherited = "run.inherited"
	TypeDelivered = "run.delivered"
	TypeWarning   = "run.warning"
	TypeStored    = "mission.stored"
	TypeBaseline  = "mission.baseline"
	TypeFinished  = "mission.finished"
	TypeRuling    = "council.ruled"
	TypeWorking   = "unit.working"
	TypeVetted    = "unit.vetted"
	TypeNotified  = "unit.notified"
	TypeMoved     = "tip.moved"
	TypeChecked   = "tip.checked"
	TypeFlaky     = "proof.flaky"
	TypeReserved  = "budget.reserved"
	TypeSettled   = "budget.settled"
	TypeSpec      = "spec"
	TypeAnswer    = "answer"
)

// Payload is the data of one record.
type Payload interface{ Type() string }

// Meta is a run's first record, and its meta.json.
type Meta struct {
	Version       int       `json:"version"`
	Run           string    `json:"run"`
	Goal          string    `json:"goal"`
	Contract      string    `json:"contract"`
	PlanDigest    string    `json:"plan_digest"`
	Repo          string    `json:"repo"`
	Owner         string    `json:"owner,omitempty"`
	Base          string    `json:"base"`
	BaseRef       string    `json:"base_ref,omitempty"`
	DefaultBranch string    `json:"default_branch,omitempty"`
	Created       time.Time `json:"created"`
	// Ancestors are the runs that this one was proposed from, oldest first.
	Ancestors []string `json:"ancestors,omitempty"`
}

// Opened starts a run or a resume.
type Opened struct {
	Budget  tier.USD `json:"budget_usd"`
	Agent   string   `json:"agent"`
	Sandbox string   `json:"sandbox"`
	// Portable says that each commit the ledger names is on the remote, and
	// Shares that the run has any refs there beside its branch.
	Portable bool `json:"portable,omitempty"`
	Shares   bool `json:"shares,omitempty"`
}

// Ended is how a run or a resume ended.
type Ended struct {
	Status string       `json:"status"`
	Origin fault.Origin `json:"origin,omitempty"`
	Error  string       `json:"error,omitempty"`
}

// Closed hands the run over to a proposal.
type Closed struct {
	Successor string `json:"successor"`
}

// Inherited says that a proposal has all the records of its parent.
type Inherited struct {
	From string `json:"from"`
}

// Delivered says that the branch holds the first Units entries of the line.
type Delivered struct {
	Branch string `json:"branch"`
	Commit string `json:"commit"`
	Units  int    `json:"units"`
}

// Warning is a failure that stopped nothing.
type Warning struct {
	Message string `json:"message"`
}

// Stored outlines a mission, so that a report needs no spec.
type Stored struct {
	Mission string    `json:"mission"`
	Hash    string    `json:"hash"`
	Guards  []string  `json:"guards,omitempty"`
	Units   []Outline `json:"units"`
}

// Outline is a unit or a milestone.
type Outline struct {
	ID         string    `json:"id"`
	Milestone  bool      `json:"milestone,omitempty"`
	Tier       tier.Tier `json:"tier,omitempty"`
	Model      string    `json:"model,omitempty"`
	Needs      []string  `json:"needs,omitempty"`
	Proofs     []string  `json:"proofs,omitempty"`
	Supersedes []string  `json:"supersedes,omitempty"`
}

// Baseline says that a mission passed its baseline, and which units it skips.
type Baseline struct {
	Mission string   `json:"mission"`
	Skipped []string `json:"skipped,omitempty"`
}

// Finished says that nothing more of a mission can run without a resume.
type Finished struct {
	Mission string       `json:"mission"`
	Commit  string       `json:"commit"`
	Origin  fault.Origin `json:"origin,omitempty"`
	Error   string       `json:"error,omitempty"`
}

// Ruling is the council's decision on Subject: a spec's hash, or with Unit the
// digest of a diff.
type Ruling struct {
	Mission  string           `json:"mission"`
	Unit     string           `json:"unit,omitempty"`
	Subject  string           `json:"subject"`
	Decision council.Decision `json:"decision"`
}

// Working says that an agent, or a command, starts on a unit.
type Working struct {
	Task   string `json:"task"`
	Serial int    `json:"serial"`
	// From is the tip that its patch will be relative to.
	From      string `json:"from"`
	Epoch     int    `json:"epoch,omitempty"`
	Model     string `json:"model,omitempty"`
	CacheMiss string `json:"cache_miss,omitempty"`
	Unmetered bool   `json:"unmetered,omitempty"`
}

// Work is the outcome of a worker, which its proofs and landing hand on.
type Work struct {
	From     string `json:"from,omitempty"`
	Snapshot string `json:"snapshot,omitempty"`
	Serial   int    `json:"serial,omitempty"`
	Epoch    int    `json:"epoch,omitempty"`
	Skipped  bool   `json:"skipped,omitempty"`
	// Cached marks a patch from an earlier run, and Reused any patch for which
	// no agent was asked.
	Cached bool `json:"cached,omitempty"`
	Reused bool `json:"reused,omitempty"`
	// Tests is set if the change adds or edits tests.
	Tests bool `json:"tests,omitempty"`
}

// Changed reports whether there is anything to land.
func (w Work) Changed() bool { return w.Snapshot != w.From }

// Vetted lists the proofs of a unit that fail without the tests that it wrote.
type Vetted struct {
	Task     string   `json:"task"`
	OwnTests []string `json:"own_tests"`
}

// Notified says that a reviewer was told of a snapshot.
type Notified struct {
	Task     string `json:"task"`
	Snapshot string `json:"snapshot"`
}

// Moved is a change of the line.
type Moved struct{ land.Move }

// Checked says that a full check passed on the first Floor entries.
type Checked struct {
	Floor  int    `json:"floor"`
	Commit string `json:"commit"`
}

// Flaky is a command that both failed and passed on a commit.
type Flaky struct {
	Command string `json:"command"`
	Commit  string `json:"commit"`
}

// Reserved is a request's worst case, recorded before it is sent.
type Reserved struct {
	ID       int      `json:"id"`
	Task     string   `json:"task"`
	Model    string   `json:"model"`
	Provider string   `json:"provider"`
	Worst    tier.USD `json:"worst_usd"`
	// Grant names a sum that a job on another machine spends by itself.
	Grant string `json:"grant,omitempty"`
}

// Settled is what a reserved request cost.
type Settled struct {
	ID    int        `json:"id"`
	Cost  tier.USD   `json:"cost_usd"`
	Usage tier.Usage `json:"usage"`
}

// Spec is a stored mission, in [SpecsLog].
type Spec struct {
	Mission string `json:"mission"`
	// Canonical is the spec without its hash: the bytes that were hashed.
	Canonical json.RawMessage `json:"spec"`
	// Options has a digest of each part of the options, by a name for people.
	Options map[string]string `json:"options"`
	// Models are the ones that the spec names, as they were then.
	Models tier.Registry `json:"models,omitempty"`
}

// Answer is an agent's answer to a question, in [AnswersLog].
type Answer struct {
	Key    string `json:"key"`
	Model  string `json:"model"`
	Answer string `json:"answer"`
}

func (Meta) Type() string      { return TypeCreated }
func (Opened) Type() string    { return TypeOpened }
func (Ended) Type() string     { return TypeEnded }
func (Closed) Type() string    { return TypeClosed }
func (Inherited) Type() string { return TypeInherited }
func (Delivered) Type() string { return TypeDelivered }
func (Warning) Type() string   { return TypeWarning }
func (Stored) Type() string    { return TypeStored }
func (Baseline) Type() string  { return TypeBaseline }
func (Finished) Type() string  { return TypeFinished }
func (Ruling) Type() string    { return TypeRuling }
func (Working) Type() string   { return TypeWorking }
func (Vetted) Type() string    { return TypeVetted }
func (Notified) Type() string  { return TypeNotified }
func (Moved) Type() string     { return TypeMoved }
func (Checked) Type() string   { return TypeChecked }
func (Flaky) Type() string     { return TypeFlaky }
func (Reserved) Type() string  { return TypeReserved }
func (Settled) Type() string   { return TypeSettled }
func (Spec) Type() string      { return TypeSpec }
func (Answer) Type() string    { return TypeAnswer }
