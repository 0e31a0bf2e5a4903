package event

import (
	"encoding/json"

	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/tier"
)

// Steer is a person's answer to a unit's question, or their retry of it.
type Steer struct {
	By string `json:"by,omitempty"`
	// Question is what the agent asked, if Text answers that. Otherwise Text is a hint.
	Question string `json:"question,omitempty"`
	Text     string `json:"text,omitempty"`
	// Model is pinned from now on.
	Model string `json:"model,omitempty"`
	// Afresh has the agent start without the unit's change.
	Afresh bool `json:"afresh,omitempty"`
}

// Amendment is what a run takes over, as a whole, from the one that it amends.
type Amendment struct {
	From string `json:"from"`
	// Spent is by model, and Unmetered says that more was spent than that.
	Spent     map[string]Bill `json:"spent,omitempty"`
	Unmetered bool            `json:"unmetered,omitempty"`
	// Effects are those that have started, in that run or before it.
	Effects []Effect `json:"effects,omitempty"`
	// Missions counts up to the last mission that has work on the branch.
	Missions int `json:"missions,omitempty"`
	// Added are the units that amendments have added to the plan, as a JSON list for each mission.
	Added map[ids.Mission]json.RawMessage `json:"added,omitempty"`
}

// Bill is what some requests cost. One that was never settled counts at its
// worst case, and with no tokens.
type Bill struct {
	Cost   tier.USD   `json:"cost_usd,omitzero"`
	Tokens tier.Usage `json:"tokens,omitzero"`
}

// Plus returns the sum of two bills.
func (b Bill) Plus(more Bill) Bill { return Bill{b.Cost.Add(more.Cost), b.Tokens.Add(more.Tokens)} }

// Effect is one start of a command that may have acted on the world.
type Effect struct {
	Run     string     `json:"run"`
	Unit    ids.Unit   `json:"unit"`
	Command string     `json:"command"`
	RanOn   ids.Commit `json:"ran_on"`
}

// Fate is what an amendment makes of a unit.
type Fate string

// The fates.
const (
	// Kept: its commit stays as it is.
	Kept Fate = "kept"
	// ProvedAgain: its change is put on the new line. Only if it fails or conflicts there is it worked on.
	ProvedAgain Fate = "proved_again"
	// Redone: its agent goes on from its change, or its command runs again.
	Redone Fate = "redone"
	// New: there is no work of it to take over.
	New Fate = "new"
)

// Carried is what a mission takes over from the one that had its place before an amendment.
type Carried struct {
	// Kept are the first entries of that one's line, which stay as they are.
	Kept []Change `json:"kept,omitempty"`
	// Order is that in which its units had landed.
	Order []ids.Unit `json:"order,omitempty"`
	Units []Past     `json:"units,omitempty"`
	// Dropped names its units that this one lacks.
	Dropped []string `json:"dropped,omitempty"`
}

// Past is what one unit takes over.
type Past struct {
	Unit ids.Unit `json:"unit"`
	Fate Fate     `json:"fate"`
	// Why explains the fate to a person.
	Why string `json:"why,omitempty"`
	// Work is what its next attempt has to go on from, and Feedback what that is told.
	Work     Retry  `json:"work,omitzero"`
	Feedback string `json:"feedback,omitempty"`
	// Made are all the changes that its agent has made, of which only the commits are set.
	Made    []Change `json:"made,omitempty"`
	Advice  []Steer  `json:"advice,omitempty"`
	Summary string   `json:"summary,omitempty"`
	Model   string   `json:"model,omitempty"`
	Bill    Bill     `json:"bill,omitzero"`
	// HasLanded says that a change of it has, and OnBranch is its commit as last delivered.
	HasLanded bool       `json:"has_landed,omitempty"`
	OnBranch  ids.Commit `json:"on_branch,omitempty"`
	// Vetted and ReadByPerson are for a unit that is kept.
	Vetted       Vetted `json:"vetted,omitzero"`
	ReadByPerson bool   `json:"read_by_person,omitempty"`
	// Unread says that its change was made under another contract, and not read under this one.
	Unread bool `json:"unread,omitempty"`
	// MustPark says that its effect needs an approval, whatever the plan says, and
	// HasStarted that it may have had that effect already.
	MustPark   bool `json:"must_park,omitempty"`
	HasStarted bool `json:"has_started,omitempty"`
	// ApprovedOn is the commit of an approval that is unspent, and still stands.
	ApprovedOn ids.Commit `json:"approved_on,omitempty"`
}
