package spec

import (
	"slices"
	"time"

	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

// Mission is a set of units, and what holds for all of them.
type Mission struct {
	ID ids.Mission
	Shared
	// Units are in the plan's order, with the milestones last.
	Units []*Unit

	// The rest is set by [Decode].

	// Graph is the mission as it is stored and scheduled.
	Graph swarm.Spec
	// Models are those that it names, as they were when it was compiled.
	Models tier.Registry

	byID         map[ids.Unit]*Unit
	settings     map[string]Setting
	plainSetting string
}

// Shared are the parts of a mission that apply to every unit.
type Shared struct {
	Guards      []string          `json:"guards,omitempty"`
	Setup       job.Setup         `json:"setup,omitzero"`
	ProofAccess job.Access        `json:"proof_access,omitzero"`
	Protect     []string          `json:"protect,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	// CheckWithAccess lets an agent's check run the proofs that have access.
	CheckWithAccess bool `json:"check_with_access,omitempty"`
}

// Setting is the surroundings of a proof.
type Setting struct {
	Setup   job.Setup
	Access  job.Access
	Timeout time.Duration
	Local   bool
	Env     map[string]string `json:",omitempty"`
	// Item makes the same command another proof for each item, so that no pass is shared.
	Item Item `json:",omitempty"`
}

// Unit returns the unit or milestone with this id, or nil. A person's commit on the
// line counts as a command that has no proofs.
func (m *Mission) Unit(id ids.Unit) *Unit {
	if id.IsGuest() {
		return &Unit{ID: id, Mission: m, Command: "a commit that a person added to the branch"}
	}
	return m.byID[id]
}

// Guard returns the mission's guard with this command.
func (m *Mission) Guard(command string) event.Proof {
	return event.Proof{Command: command, Setting: m.plainSetting}
}

// Setting returns the surroundings of p, if it is a proof or guard of m.
func (m *Mission) Setting(p event.Proof) (Setting, bool) {
	s, ok := m.settings[p.Setting]
	return s, ok
}

// addSetting registers the surroundings of a unit's proofs, and names them.
func (m *Mission) addSetting(u *Unit, item Item) string {
	s := Setting{
		Setup: m.Setup,
		Access: job.Access{
			Network: m.ProofAccess.Network || u.Access.Network,
			Env:     Union(m.ProofAccess.Env, u.Access.Env),
			Files:   Union(m.ProofAccess.Files, u.Access.Files),
		},
		Timeout: u.JobTimeout(),
		Local:   u.Local,
		Env:     m.Env,
		Item:    item,
	}
	name := Sum(Marshal(s))[:16]
	m.settings[name] = s
	return name
}

// Commands returns every guard and proof, each once, to be read: see [Item.Reading].
func (m *Mission) Commands() []string {
	lists := [][]string{m.Guards}
	for _, u := range m.Units {
		lists = append(lists, u.ProofReadings())
	}
	return Union(lists...)
}

// Outline returns the record that stands for the mission in reports.
func (m *Mission) Outline() event.MissionStored {
	stored := event.MissionStored{Mission: m.ID, Hash: m.Graph.Hash, Guards: m.Guards, Units: make([]event.Outline, len(m.Units))}
	for i, u := range m.Units {
		stored.Units[i] = event.Outline{
			Name: u.ID.Name(), Milestone: u.IsMilestone(), Digest: u.Digest(), Tier: u.Tier, Model: u.Model,
			Needs: u.NeedNames(), Proofs: u.Proofs, Supersedes: u.Supersedes, Item: string(u.Item),
		}
	}
	return stored
}

// Missions are those of one run, in order.
type Missions []*Mission

// Unit returns the unit or milestone with this id, or nil.
func (ms Missions) Unit(id ids.Unit) *Unit {
	if m := ms.Mission(id.Mission()); m != nil {
		return m.Unit(id)
	}
	return nil
}

// Mission returns the mission with this id, or nil.
func (ms Missions) Mission(id ids.Mission) *Mission {
	for _, m := range slices.Backward(ms) {
		if m.ID == id {
			return m
		}
	}
	return nil
}

// Setting returns the surroundings of a proof or guard of one of the missions.
func (ms Missions) Setting(p event.Proof) Setting {
	for _, m := range slices.Backward(ms) {
		if s, ok := m.Setting(p); ok {
			return s
		}
	}
	return Setting{}
}

// Reading returns the [Item.Reading] of a proof or guard of one of the missions.
func (ms Missions) Reading(p event.Proof) string { return ms.Setting(p).Item.Reading(p.Command) }

// Union joins lists, and keeps the first of each item.
func Union(lists ...[]string) []string {
	var all []string
	seen := map[string]bool{}
	for _, list := range lists {
		for _, item := range list {
			if !seen[item] {
				seen[item] = true
				all = append(all, item)
			}
		}
	}
	return all
}
