package mission

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// draft is a run apart from its ledger: all that is needed to compile its
// missions and to say what they would do. A dry run is no more than this.
type draft struct {
	cfg  Config
	site *site
	// created is the run's first record, whether or not it has been written.
	created event.Created
	profile agent.Profile
	// models are those that the agent can use.
	models tier.Registry
	// uncommitted are the changes in the user's checkout that a new run leaves out.
	uncommitted []string
	// snapshot has those that it starts from.
	snapshot *Snapshot
	// amended are the runs that it amends, if it does.
	amended lineage
}

// draftNew opens the repository of a new run and finds its base. The caller
// closes the draft's site.
func draftNew(ctx context.Context, cfg Config, run string) (*draft, error) {
	if cfg.Amend != nil {
		return draftAmendment(ctx, cfg, run)
	}
	d, err := draftOf(ctx, cfg, cfg.Repo, event.Created{
		Version: journal.Version, Run: run, Goal: cfg.Goal, Contract: cfg.Contract, PlanDigest: cfg.PlanDigest,
		SharedBudget: cfg.SharedBudget.Name(), Owner: cfg.Owner, Created: time.Now().UTC(),
	})
	if err != nil {
		return nil, err
	}
	d.created.Repo = d.site.repo.Store.URL()
	err = d.nameBranch(ctx)
	if err == nil {
		err = d.fetchBase(ctx)
	}
	if err != nil {
		d.site.close()
		return nil, err
	}
	return d, nil
}

func (d *draft) fetchBase(ctx context.Context) (err error) {
	var base workspace.Base
	if store := d.site.repo.Store; d.cfg.Uncommitted {
		base, err = store.FetchWorkingTree(ctx, d.cfg.OwnFiles...)
	} else {
		base, err = store.Fetch(ctx, d.cfg.Base)
	}
	if err != nil {
		return asInput(err)
	}
	d.created.Base = ids.Commit(base.Commit)
	d.created.BaseRef = base.Ref
	d.created.BaseBranch = base.Branch
	d.created.DefaultBranch = base.DefaultBranch
	d.uncommitted = base.Uncommitted
	d.snapshot = base.Snapshot
	d.created.SnapshotOf = ""
	if base.Snapshot != nil {
		d.created.SnapshotOf = ids.Commit(base.Snapshot.Of)
	}
	return nil
}

// left returns what is left of the budget before the run has spent anything itself.
func (d *draft) left() tier.USD {
	left := d.cfg.budget(tier.USD{})
	if len(d.amended) > 0 {
		return left.Sub(d.amended[0].state.Spending.Cost)
	}
	return left
}

// draftOf opens the repository at address for a run. The caller closes the draft's site.
func draftOf(ctx context.Context, cfg Config, address string, created event.Created) (d *draft, err error) {
	if err := cfg.layout().Create(); err != nil {
		return nil, err
	}
	cfg.Checkout = cmp.Or(cfg.Checkout, created.Checkout)
	created.Checkout = cfg.Checkout
	d = &draft{cfg: cfg, created: created, profile: cfg.Agent.Profile()}
	d.models = usable(cfg.Models, d.profile)
	d.site, err = openSite(ctx, cfg, address, created.Owner)
	return d, err
}

// usable returns the models that an agent can work with.
func usable(models tier.Registry, p agent.Profile) tier.Registry {
	models = slices.DeleteFunc(slices.Clone(models), func(m tier.Model) bool { return p.Provider != "" && m.Provider != p.Provider })
	if len(models) == 0 {
		return p.Models
	}
	return models
}

// complete returns the options that a mission is compiled from, given the plan's
// and the commit that it starts on.
func (d *draft) complete(ctx context.Context, id ids.Mission, opts Options, start ids.Commit) (x expansion, err error) {
	if err := d.checkSnapshot(ctx, opts); err != nil {
		return x, err
	}
	var files []string
	if opts.hasForEach() {
		files, err = d.site.repo.Files(ctx, start)
		if err != nil {
			return x, err
		}
	}
	x, err = expand(opts, files)
	if err != nil {
		return x, err
	}
	x.Options, err = d.withAdded(id, x.Options)
	return x, err
}

// compile makes a mission, and finds the mistakes that depend on the run, which
// [Compile] cannot know. earlier are the run's missions before it.
func (d *draft) compile(id ids.Mission, opts Options, earlier spec.Missions) (*spec.Mission, error) {
	graph, err := Compile(string(id), opts, d.models)
	if err != nil {
		return nil, err
	}
	m, err := spec.Decode(graph, d.models)
	if err != nil {
		return nil, err
	}
	c := &compiler{}
	for i := range opts.Units {
		u := m.Units[i]
		p := place{c, "units", i, u.ID.Name()}
		if u.Local && u.IsPrompt() && d.profile.Remote {
			p.fail("local", "the agent %s may send it to a remote model; use the built-in agent with a local model", d.profile.Name)
		}
		for _, other := range u.Supersedes {
			if other.Mission() != id && earlier.Unit(other) == nil {
				p.fail("supersedes", "unknown unit %q: no earlier mission has it", other)
			}
		}
	}
	return m, c.err()
}

// checkAccess finds the variables and files that the mission needs to start, and
// that are not at hand. A parked unit's are not needed until it is approved.
func (d *draft) checkAccess(m *spec.Mission) error {
	c := &compiler{}
	check := func(p place, field string, a Access) {
		if err := d.site.lacks(a.job()); err != nil {
			p.fail(field, "%v", err)
		}
	}
	check(place{c: c}, "setup_access", Access(m.Setup.Access))
	check(place{c: c}, "proof_access", Access(m.ProofAccess))
	for i, u := range m.Units {
		if !u.Parks() {
			check(place{c, "units", i, u.ID.Name()}, "access", Access(u.Access))
		}
	}
	return c.err()
}
