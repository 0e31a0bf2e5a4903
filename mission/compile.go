package mission

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/internal/guard"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

// Compile turns a mission's options into its immutable spec. It is pure: the
// same input gives the same spec, and the same Hash, on every machine.
//
// A unit becomes the tasks <id>/<unit>, <id>/<unit>/proof-<k> and
// <id>/<unit>/land; a milestone becomes <id>/<milestone>. A prompt unit gets
// its pinned model, or the cheapest of its tier or the next one up.
//
// The error is a [Mistakes] with everything that is wrong.
func Compile(id string, opts Options, models tier.Registry) (swarm.Spec, error) {
	c := compiler{id: id, opts: opts, models: models, routes: map[routeKey]routed{}}
	if c.validate(); len(c.mistakes) > 0 {
		return swarm.Spec{}, c.mistakes
	}
	size := len(opts.Milestones)
	for _, u := range opts.Units {
		size += len(u.Proofs) + 2
	}
	spec := swarm.Spec{Version: swarm.SpecVersion, ID: id, Tasks: make([]swarm.Task, 0, size), Args: args(engine.MissionArgs{
		Guards: opts.Guards, ProofAccess: opts.ProofAccess.job(), Protect: opts.Protect,
		Setup: job.Setup{Commands: list(opts.Setup), Access: opts.SetupAccess.job(), Inputs: list(opts.SetupInputs)},
	})}
	for i := range opts.Units {
		spec.Tasks = c.appendUnit(spec.Tasks, &opts.Units[i])
	}
	for _, m := range opts.Milestones {
		spec.Tasks = append(spec.Tasks, swarm.Task{
			ID: c.task(m.ID), Kind: swarm.KindMilestone, Needs: c.needs(m.Units), NoSlot: true, Args: args(engine.TaskArgs{Proofs: m.Proofs}),
		})
	}
	var err error
	spec.Hash, err = spec.Digest()
	return spec, err
}

type compiler struct {
	id     string
	opts   Options
	models tier.Registry

	// index has the units by id, and after them the milestones.
	index    map[string]int
	routes   map[routeKey]routed
	mistakes Mistakes
}

type routeKey struct {
	tier  tier.Tier
	local bool
	pin   string
}

type routed struct {
	model tier.Model
	err   error
}

func (c *compiler) task(name string) string { return c.id + "/" + name }

func (c *compiler) tierOf(u *Unit) tier.Tier { return cmp.Or(u.Tier, c.opts.Tier, tier.T1) }

func (c *compiler) route(u *Unit) (tier.Model, error) {
	key := routeKey{c.tierOf(u), u.Local, u.Model}
	r, ok := c.routes[key]
	if !ok {
		r.model, r.err = pick(c.models, key)
		c.routes[key] = r
	}
	return r.model, r.err
}

// pick chooses the model for a unit or a question.
func pick(models tier.Registry, want routeKey) (tier.Model, error) {
	if want.pin != "" {
		m, ok := models.Find(want.pin)
		if !ok {
			ids := make([]string, len(models))
			for i, m := range models {
				ids[i] = m.ID
			}
			return m, fmt.Errorf("unknown model %q; the models at hand are %q", want.pin, ids)
		}
		if want.local && !m.Local {
			return m, fmt.Errorf("the model %q is not local, and the work is", want.pin)
		}
		return m, nil
	}
	kind := "model"
	if want.local {
		models, kind = models.LocalOnly(), "local model"
	}
	m, err := models.Route(want.tier)
	if err != nil {
		return m, fmt.Errorf("no %s for tier %s or above: add one to the models, set a provider's key, or use an agent that needs none", kind, want.tier)
	}
	return m, nil
}

// needs turns names into the tasks that stand for them, each once.
func (c *compiler) needs(names []string) []string {
	var tasks []string
	for _, name := range names {
		if i, ok := c.index[name]; ok && i < len(c.opts.Units) {
			tasks = append(tasks, c.id+"/"+name+"/land")
		} else if ok {
			tasks = append(tasks, c.task(name))
		}
	}
	slices.Sort(tasks)
	return slices.Compact(tasks)
}

func (c *compiler) appendUnit(tasks []swarm.Task, u *Unit) []swarm.Task {
	id, t := c.task(u.ID), c.tierOf(u)
	worker := swarm.Task{
		ID: id, Kind: swarm.KindWorker, Needs: c.needs(slices.Concat(u.Needs, u.Supersedes)), Tier: t,
		Prompt: u.Prompt, Command: u.Command, Attempts: cmp.Or(u.Attempts, 1), Gate: gate(t, u.Markers),
	}
	if u.Prompt != "" {
		m, _ := c.route(u) // validate has reported the error
		worker.Model, worker.Attempts, worker.Repeatable = m.ID, cmp.Or(u.Attempts, 3), worker.Gate != ""
	}
	for _, glob := range u.Paths {
		worker.Locks = append(worker.Locks, guard.Lock(glob))
	}
	own := engine.TaskArgs{Local: u.Local, Pinned: u.Model != "", Paths: u.Paths, Unprotect: u.Unprotect, Timeout: u.Timeout, Access: u.Access.job()}
	if u.AlreadyPassing != Refuse {
		own.AlreadyPassing = string(u.AlreadyPassing)
	}
	for _, name := range u.Supersedes {
		if !strings.Contains(name, "/") {
			name = c.task(name)
		}
		own.Supersedes = append(own.Supersedes, name)
	}
	worker.Args = args(own)
	tasks = append(tasks, worker)

	// Only the worker parks. Its proofs and landing follow as T3's do.
	if t == tier.T4 {
		t = tier.T3
	}
	land := swarm.Task{ID: id + "/land", Kind: swarm.KindLand, Tier: t, Group: id, NoSlot: true}
	for i, command := range u.Proofs {
		proof := swarm.Task{ID: engine.ProofID(id, i), Kind: swarm.KindProof, Needs: []string{id}, Tier: t, Command: command, Group: id}
		tasks, land.Needs = append(tasks, proof), append(land.Needs, proof.ID)
	}
	return append(tasks, land)
}

// gate says why a unit parks, or returns "".
func gate(t tier.Tier, markers []Marker) string {
	var reasons []string
	if t == tier.T4 {
		reasons = append(reasons, "tier T4")
	}
	for _, m := range markers {
		reasons = append(reasons, "marked "+string(m))
	}
	return strings.Join(reasons, ", ")
}

// args encodes the arguments of a spec or a task, and leaves empty ones out.
func args[T engine.MissionArgs | engine.TaskArgs](value T) json.RawMessage {
	data, _ := json.Marshal(value) // strings, numbers and booleans cannot fail
	if string(data) == "{}" {
		return nil
	}
	return data
}

// list makes an empty list nil, so that it hashes as an absent one does.
func list(items []string) []string {
	if len(items) == 0 {
		return nil
	}
	return items
}

func (a Access) job() job.Access {
	return job.Access{Network: a.Network, Env: list(a.Env), Files: list(a.Files)}
}
