package spec

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/protect"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/tier"
)

// milestoneArgs are the Args of a milestone's one task. A unit's proofs are
// tasks of their own.
type milestoneArgs struct {
	Proofs []string `json:"proofs,omitempty"`
}

// Encode returns the mission as a graph of tasks, with its hash.
func (m *Mission) Encode() (swarm.Spec, error) {
	size := 0
	for _, u := range m.Units {
		size += len(u.Proofs) + 2
	}
	graph := swarm.Spec{Version: swarm.SpecVersion, ID: string(m.ID), Args: encodeArgs(m.Shared), Tasks: make([]swarm.Task, 0, size)}
	for _, u := range m.Units {
		graph.Tasks = u.appendTasks(graph.Tasks)
	}
	var err error
	graph.Hash, err = graph.Digest()
	return graph, err
}

func (u *Unit) appendTasks(tasks []swarm.Task) []swarm.Task {
	work := string(u.ID.Work())
	if u.IsMilestone() {
		return append(tasks, swarm.Task{
			ID: work, Kind: swarm.KindMilestone, Needs: u.neededTasks(), NoSlot: true, Args: encodeArgs(milestoneArgs{u.Proofs}),
		})
	}
	worker := swarm.Task{
		ID: work, Kind: swarm.KindWorker, Needs: u.neededTasks(), Tier: u.Tier, Prompt: u.Prompt, Command: u.Command, Model: u.Model,
		Attempts: u.Attempts, Gate: u.Gate, Repeatable: u.IsPrompt() && u.Parks(), Args: encodeArgs(u.Settings),
	}
	for _, glob := range u.Paths {
		worker.Locks = append(worker.Locks, protect.Lock(glob))
	}
	tasks = append(tasks, worker)

	// The scheduler would park each task of tier T4, and only the worker is to.
	laterTier := u.Tier
	if laterTier == tier.T4 {
		laterTier = tier.T3
	}
	land := swarm.Task{ID: string(u.ID.Land()), Kind: swarm.KindLand, Tier: laterTier, Group: work, NoSlot: true}
	for i, command := range u.Proofs {
		proof := swarm.Task{ID: string(u.ID.Proof(i)), Kind: swarm.KindProof, Needs: []string{work}, Tier: laterTier, Command: command, Group: work}
		tasks = append(tasks, proof)
		land.Needs = append(land.Needs, proof.ID)
	}
	return append(tasks, land)
}

// neededTasks returns the last task of each need, sorted, each once.
func (u *Unit) neededTasks() []string {
	var tasks []string
	for _, need := range u.Needs {
		last := need.ID.Land()
		if need.IsMilestone() {
			last = need.ID.Work()
		}
		tasks = append(tasks, string(last))
	}
	slices.Sort(tasks)
	return slices.Compact(tasks)
}

// encodeArgs leaves empty arguments out.
func encodeArgs[T Shared | Settings | milestoneArgs](args T) json.RawMessage {
	data := Marshal(args)
	if string(data) == "{}" {
		return nil
	}
	return data
}

// Decode reads a graph that [Mission.Encode] made.
func Decode(graph swarm.Spec, models tier.Registry) (*Mission, error) {
	m := &Mission{ID: ids.Mission(graph.ID), Graph: graph, Models: models, byID: map[ids.Unit]*Unit{}, settings: map[string]Setting{}}
	if err := decodeArgs(graph.Args, &m.Shared); err != nil {
		return nil, fmt.Errorf("reading the spec of %s: %w", m.ID, err)
	}
	m.plainSetting = m.addSetting(&Unit{}, "")
	for _, t := range graph.Tasks {
		if err := m.decodeTask(t); err != nil {
			return nil, fmt.Errorf("reading task %s: %w", t.ID, err)
		}
	}
	for _, t := range graph.Tasks {
		if task := ids.Task(t.ID); task.Step() == ids.WorkStep {
			u := m.byID[task.Unit()]
			for _, need := range t.Needs {
				u.Needs = append(u.Needs, m.byID[ids.Task(need).Unit()])
			}
		}
	}
	return m, nil
}

func (m *Mission) decodeTask(t swarm.Task) error {
	id := ids.Task(t.ID).Unit()
	switch t.Kind {
	case swarm.KindProof:
		u := m.byID[id]
		u.Proofs = append(u.Proofs, t.Command)
		return nil
	case swarm.KindLand:
		return nil
	}
	u := &Unit{
		ID: id, Mission: m, Prompt: t.Prompt, Command: t.Command, Tier: t.Tier, Model: t.Model,
		Attempts: t.Attempts, Gate: t.Gate, setting: m.plainSetting,
	}
	m.Units = append(m.Units, u)
	m.byID[id] = u
	if t.Kind == swarm.KindMilestone {
		var args milestoneArgs
		err := decodeArgs(t.Args, &args)
		u.Proofs = args.Proofs
		return err
	}
	if len(t.Args) == 0 {
		return nil
	}
	err := decodeArgs(t.Args, &u.Settings)
	u.setting = m.addSetting(u, u.Item)
	if u.Item != "" {
		u.setupSetting = m.addSetting(u, "")
	}
	return err
}

func decodeArgs[T Shared | Settings | milestoneArgs](data json.RawMessage, into *T) error {
	if len(data) == 0 {
		return nil
	}
	return json.Unmarshal(data, into)
}
