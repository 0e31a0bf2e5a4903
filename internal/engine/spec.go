package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

// DefaultTimeout bounds a job whose unit names no time.
const DefaultTimeout = 30 * time.Minute

// MissionArgs are the Args of a mission's spec.
type MissionArgs struct {
	Guards      []string   `json:"guards,omitempty"`
	Setup       job.Setup  `json:"setup,omitzero"`
	ProofAccess job.Access `json:"proof_access,omitzero"`
	Protect     []string   `json:"protect,omitempty"`
}

// TaskArgs are the Args of a worker's task. A milestone's has only Proofs.
type TaskArgs struct {
	Local          bool     `json:"local,omitempty"`
	Pinned         bool     `json:"pinned,omitempty"`
	Paths          []string `json:"paths,omitempty"`
	Unprotect      []string `json:"unprotect,omitempty"`
	AlreadyPassing string   `json:"already_passing,omitempty"`
	// Supersedes holds task ids.
	Supersedes []string `json:"supersedes,omitempty"`
	// Timeout bounds each job, and not the wait for a turn to run it, as the
	// task's own time-out would.
	Timeout time.Duration `json:"timeout,omitempty"`
	Access  job.Access    `json:"access,omitzero"`
	Proofs  []string      `json:"proofs,omitempty"`
}

// The values of [TaskArgs.AlreadyPassing] beside the default, which refuses.
const (
	passingSkip = "skip"
	passingRun  = "run"
)

// Mission is a spec, read back into units.
type Mission struct {
	Spec swarm.Spec
	MissionArgs
	// Units are in the spec's order, milestones among them.
	Units []*Unit

	models   tier.Registry // as they were when it was compiled
	byTask   map[string]*Unit
	guards   []land.Proof
	settings map[string]setting
}

// Unit is a unit or a milestone of a mission. Its ID is that of its first task.
type Unit struct {
	land.Unit
	Name string
	Task swarm.Task
	Args TaskArgs

	mission *Mission
}

// setting is the surroundings of a proof.
type setting struct {
	Setup   job.Setup
	Access  job.Access
	Timeout time.Duration
	Local   bool
}

// Read decodes a spec that Compile made.
func Read(spec swarm.Spec, models tier.Registry) (*Mission, error) {
	m := &Mission{Spec: spec, models: models, byTask: make(map[string]*Unit, len(spec.Tasks)), settings: map[string]setting{}}
	if err := decode(spec.Args, &m.MissionArgs); err != nil {
		return nil, fmt.Errorf("reading the spec of %s: %w", spec.ID, err)
	}
	plain := m.setting(TaskArgs{})
	m.guards = proofsOf(m.Guards, plain)
	for _, t := range spec.Tasks {
		u := m.byTask[t.Group]
		if u == nil {
			u = &Unit{Unit: land.Unit{ID: t.ID}, Name: strings.TrimPrefix(t.ID, spec.ID+"/"), Task: t, mission: m}
			if err := decode(t.Args, &u.Args); err != nil {
				return nil, fmt.Errorf("reading task %s: %w", t.ID, err)
			}
			u.Supersedes = u.Args.Supersedes
			m.Units = append(m.Units, u)
		}
		if t.Kind == swarm.KindProof {
			u.Args.Proofs = append(u.Args.Proofs, t.Command)
		}
		m.byTask[t.ID] = u
	}
	for _, u := range m.Units {
		name := plain
		if len(u.Task.Args) > 0 {
			name = m.setting(u.Args)
		}
		u.Proofs = proofsOf(u.Args.Proofs, name)
		for _, need := range u.Task.Needs {
			u.Needs = append(u.Needs, &m.byTask[need].Unit)
		}
	}
	return m, nil
}

func decode[T any](data json.RawMessage, into *T) error {
	if len(data) == 0 {
		return nil
	}
	return json.Unmarshal(data, into)
}

// encode is for the engine's own types, which always can be encoded.
func encode[T any](value T) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// setting registers the surroundings of a unit's proofs, and names them.
func (m *Mission) setting(args TaskArgs) string {
	s := setting{
		Setup: m.Setup,
		Access: job.Access{
			Network: m.ProofAccess.Network || args.Access.Network,
			Env:     union(m.ProofAccess.Env, args.Access.Env),
			Files:   union(m.ProofAccess.Files, args.Access.Files),
		},
		Timeout: cmp.Or(args.Timeout, DefaultTimeout),
		Local:   args.Local,
	}
	name := digest(encode(s))[:16]
	m.settings[name] = s
	return name
}

func union(lists ...[]string) []string {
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

func proofsOf(commands []string, setting string) []land.Proof {
	proofs := make([]land.Proof, len(commands))
	for i, command := range commands {
		proofs[i] = land.Proof{Command: command, Setting: setting}
	}
	return proofs
}

// Unit returns the unit that a task belongs to, or nil.
func (m *Mission) Unit(task string) *Unit { return m.byTask[task] }

// Commands returns every guard and proof.
func (m *Mission) Commands() []string {
	lists := [][]string{m.Guards}
	for _, u := range m.Units {
		lists = append(lists, u.Args.Proofs)
	}
	return union(lists...)
}

// Outline returns the record that stands for the mission in reports.
func (m *Mission) Outline() journal.Stored {
	stored := journal.Stored{Mission: m.Spec.ID, Hash: m.Spec.Hash, Guards: m.Guards, Units: make([]journal.Outline, len(m.Units))}
	for i, u := range m.Units {
		stored.Units[i] = journal.Outline{
			ID: u.Name, Milestone: u.Milestone(), Tier: u.Task.Tier, Model: u.Task.Model,
			Needs: u.NeedNames(), Proofs: u.Args.Proofs, Supersedes: u.Supersedes,
		}
	}
	return stored
}

// Milestone reports whether u is one.
func (u *Unit) Milestone() bool { return u.Task.Kind == swarm.KindMilestone }

// NeedNames returns its needs as the plan named them.
func (u *Unit) NeedNames() []string {
	var names []string
	for _, need := range u.Needs {
		names = append(names, u.mission.byTask[need.ID].Name)
	}
	return names
}

func (u *Unit) prompted() bool { return u.Task.Prompt != "" }

func (u *Unit) parks() bool { return u.Task.Gate != "" }

// repeatable reports whether running its worker again can do no harm.
func (u *Unit) repeatable() bool {
	a := u.Args.Access
	return u.prompted() || !u.parks() && !a.Network && len(a.Env)+len(a.Files) == 0
}
