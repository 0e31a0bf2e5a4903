package mission

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/ids"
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
// It sees no repository, so it takes a unit with a [Unit.ForEach] as one unit. For
// the spec that a run would store, call [Options.Expand] first.
//
// The error is a [Mistakes] with everything that is wrong.
func Compile(id string, opts Options, models tier.Registry) (swarm.Spec, error) {
	c := compiler{id: ids.Mission(id), opts: opts, models: models, routes: map[routeKey]routed{}}
	c.validate()
	if err := c.err(); err != nil {
		return swarm.Spec{}, err
	}
	return c.mission().Encode()
}

// compiler checks a mission's options, and fills in their defaults.
type compiler struct {
	id     ids.Mission
	opts   Options
	models tier.Registry

	// index has the units by id, and after them the milestones.
	index    map[string]int
	routes   map[routeKey]routed
	mistakes Mistakes
}

// err returns the mistakes so far, or nil.
func (c *compiler) err() error {
	if len(c.mistakes) == 0 {
		return nil
	}
	return c.mistakes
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
		models = models.LocalOnly()
		kind = "local model"
	}
	m, err := models.Route(want.tier)
	if err != nil {
		err = fmt.Errorf("no %s for tier %s or above: add one to the models, set a provider's key, or use an agent that needs none", kind, want.tier)
		return m, fault.Because(fault.NoModel, err)
	}
	return m, nil
}

// mission returns the mission that valid options describe.
func (c *compiler) mission() *spec.Mission {
	o := c.opts
	m := &spec.Mission{ID: c.id, Units: make([]*spec.Unit, len(c.index)), Shared: spec.Shared{
		Guards: o.Guards, ProofAccess: o.ProofAccess.job(), Protect: o.Protect, Env: o.Env, CheckWithAccess: o.CheckWithAccess,
		Setup: job.Setup{Commands: list(o.Setup), Access: o.SetupAccess.job(), Inputs: list(o.SetupInputs)},
	}}
	for i := range o.Units {
		m.Units[i] = c.unit(&o.Units[i])
	}
	for i, milestone := range o.Milestones {
		m.Units[len(o.Units)+i] = &spec.Unit{ID: c.id.Unit(milestone.ID), Proofs: milestone.Proofs}
	}
	for i, u := range m.Units {
		_, needs := c.place(i)
		for _, name := range needs {
			if need, ours := c.index[name]; ours {
				u.Needs = append(u.Needs, m.Units[need])
			}
		}
	}
	return m
}

// unit returns a unit with its defaults filled in, but for its needs.
func (c *compiler) unit(u *Unit) *spec.Unit {
	t := c.tierOf(u)
	unit := &spec.Unit{
		ID: c.id.Unit(u.ID), Prompt: u.Prompt, Command: u.Command, Proofs: u.Proofs,
		Tier: t, Attempts: cmp.Or(u.Attempts, 1), Gate: gate(t, u.Markers),
		Settings: spec.Settings{
			Local: u.Local, Pinned: u.Model != "", Message: u.Message, Timeout: u.Timeout, Access: u.Access.job(),
			Item: spec.Item(u.Item), Paths: globsWithItem(u.Paths, u.Item), Unprotect: globsWithItem(u.Unprotect, u.Item),
		},
	}
	if u.Prompt != "" {
		m, _ := c.route(u) // validate has reported the error
		unit.Prompt = withItem(u.Prompt, u.Item)
		unit.Model = m.ID
		unit.Attempts = cmp.Or(u.Attempts, 3)
		unit.Candidates = u.Candidates
		unit.AlreadyPassing = spec.AlreadyPassing(cmp.Or(u.AlreadyPassing, c.opts.AlreadyPassing))
	}
	for _, name := range u.Supersedes {
		unit.Supersedes = append(unit.Supersedes, c.id.Resolve(name))
	}
	return unit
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
