package mission

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// Amendment makes a run the successor of another: give it as [Config.Amend], with the
// goal, contract, base and plan as they are now to be.
//
// The successor keeps the branch, the spending, and all work that still holds;
// [Preview] says what becomes of each unit. Once its first mission is confirmed, the
// other run is stopped if it is live, and is closed. The successor is a run like any
// other, and is resumed by its own id.
type Amendment struct {
	// Run is the run to amend.
	Run string
	// Add are units beside the plan's, as for a review's comments. They join the last
	// mission, come after all of it that is on the branch, and stay through later
	// amendments. One with no proofs gets the guards, or with none the proofs of those units.
	Add []Unit
	// Drop names units that earlier amendments added.
	Drop []string
}

// Fate is what an amendment makes of a unit.
type Fate = event.Fate

// The fates.
const (
	Kept        = event.Kept
	ProvedAgain = event.ProvedAgain
	Redone      = event.Redone
	New         = event.New
)

// draftAmendment opens the repository for a successor, and changes nothing. The
// caller closes the draft's site.
func draftAmendment(ctx context.Context, cfg Config, run string) (_ *draft, err error) {
	runs := &Runs{cfg}
	old, err := runs.amendable(ctx, cfg.Amend.Run)
	if err != nil {
		return nil, err
	}
	created := old.Created
	created.Version = journal.Version
	created.Run = run
	created.Goal = cfg.Goal
	created.Contract = cfg.Contract
	created.PlanDigest = cfg.PlanDigest
	created.Created = time.Now().UTC()
	created.Ancestors = append(slices.Clone(created.Ancestors), old.Created.Run)
	created.Branch = old.Created.BranchName()
	if created.SharedBudget == "" { // a shared one may have changed since
		cfg.Budget = cfg.budget(old.Opened.Budget)
	}
	cfg.Portable = cfg.Portable || old.Opened.Portable
	d, err := draftOf(ctx, cfg, cmp.Or(cfg.Repo, created.Repo), created)
	if err != nil {
		return nil, err
	}
	if err := d.settleAmendment(ctx); err != nil {
		d.site.close()
		return nil, err
	}
	return d, nil
}

func (d *draft) settleAmendment(ctx context.Context) error {
	store := d.site.repo.Store
	if store.URL() != d.created.Repo {
		return invalid("run %s is on %s, and an amendment cannot move it to %s: start a new run there", d.created.Parent(), d.created.Repo, store.URL())
	}
	if err := d.readAmended(ctx); err != nil {
		return err
	}
	if err := d.nameBranch(ctx); err != nil {
		return err
	}
	if d.cfg.Base != "" || d.cfg.Uncommitted {
		return d.fetchBase(ctx)
	}
	if d.site.repo.Has(ctx, d.created.Base) {
		return store.FetchTags(ctx)
	}
	_, err := store.Fetch(ctx, string(d.created.Base))
	return asInput(err)
}

// amendable returns the state of a run that is open, or whose amendment was cut short.
func (r *Runs) amendable(ctx context.Context, run string) (*journal.State, error) {
	s, err := r.fold(ctx, run, nil)
	if err != nil {
		return nil, err
	}
	if s.Created.IsProposal() && !s.Inherited {
		return nil, cutShortError(run, s.Created.Parent())
	}
	if s.Closed.Successor == "" {
		return s, nil
	}
	if _, err := r.meta(ctx, s.Closed.Successor); errors.Is(err, ErrUnknownRun) {
		return s, nil
	}
	return nil, closedError(run, s.Closed.Successor)
}

// readAmended reads the runs that the draft amends, and sums up what it takes from them.
func (d *draft) readAmended(ctx context.Context) (err error) {
	d.amended, err = d.readLineage(ctx, d.created.Parent())
	if err != nil {
		return err
	}
	old := d.amended[0]
	s := old.state
	a := &event.Amendment{From: s.Created.Run, Spent: s.Spending.ByModel, Unmetered: s.Unmetered, Effects: old.effects()}
	if before := s.Created.Amends; before != nil && s.Ended.Status != Delivered && before.Missions > len(s.Missions) {
		a.Missions = before.Missions
	}
	for i, m := range s.Missions {
		if slices.ContainsFunc(s.Units, func(u *journal.Unit) bool { return u.OnBranch != "" && u.ID.Mission() == m.ID }) {
			a.Missions = max(a.Missions, i+1)
		}
	}
	a.Added, err = addedUnits(old, *d.cfg.Amend)
	d.created.Amends = a
	return err
}

// addedUnits returns the units that earlier amendments added, and this one.
func addedUnits(old earlierRun, a Amendment) (map[ids.Mission]json.RawMessage, error) {
	added := map[ids.Mission]json.RawMessage{}
	if before := old.state.Created.Amends; before != nil {
		maps.Copy(added, before.Added)
	}
	last := ids.NthMission(max(1, len(old.missions)))
	if added[last] == nil && len(a.Add) > 0 {
		added[last] = json.RawMessage("[]")
	}
	unknown := slices.Clone(a.Drop)
	for id, data := range added {
		var units []Unit
		if err := json.Unmarshal(data, &units); err != nil {
			return nil, err
		}
		unknown = slices.DeleteFunc(unknown, func(name string) bool { return indexOfUnit(units, name) >= 0 })
		units = slices.DeleteFunc(units, func(u Unit) bool { return slices.Contains(a.Drop, u.ID) })
		if id == last {
			for _, u := range a.Add {
				if u.ForEach != "" {
					return nil, invalid("the added unit %q has a ForEach: put it in the plan", u.ID)
				}
				u.Needs = spec.Union(u.Needs, old.onBranch(last))
				units = append(units, u)
			}
		}
		added[id] = spec.Marshal(units)
	}
	if len(unknown) > 0 {
		return nil, invalid("no amendment has added a unit %q: to drop one of the plan's, take it out of the plan", unknown[0])
	}
	return added, nil
}

func indexOfUnit(units []Unit, id string) int {
	return slices.IndexFunc(units, func(u Unit) bool { return u.ID == id })
}

// withAdded returns a mission's options with the units that amendments have added to it.
func (d *draft) withAdded(id ids.Mission, opts Options) (Options, error) {
	if d.created.Amends == nil || d.created.Amends.Added[id] == nil {
		return opts, nil
	}
	var added []Unit
	if err := json.Unmarshal(d.created.Amends.Added[id], &added); err != nil {
		return opts, err
	}
	proofs := map[string][]string{}
	for _, u := range slices.Concat(opts.Units, added) {
		proofs[u.ID] = u.Proofs
		if u.Item != "" { // they mean nothing to another unit, and must keep holding in any case
			proofs[u.ID] = []string{"true"}
		}
	}
	for _, u := range opts.Units {
		for _, name := range u.Supersedes {
			delete(proofs, name)
		}
	}
	opts.Units = slices.Clone(opts.Units)
	for _, u := range added {
		var ofNeeds []string
		u.Needs = slices.DeleteFunc(u.Needs, func(need string) bool {
			_, stands := proofs[need]
			ofNeeds = append(ofNeeds, proofs[need]...)
			return !stands
		})
		switch {
		case len(u.Proofs) > 0:
		case len(opts.Guards) > 0:
			u.Proofs = opts.Guards
		default:
			u.Proofs = spec.Union(ofNeeds)
		}
		opts.Units = append(opts.Units, u)
	}
	return opts, nil
}
