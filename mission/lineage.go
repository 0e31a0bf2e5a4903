package mission

import (
	"context"
	"maps"
	"slices"

	"github.com/muster/muster/internal/carry"
	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// lineage is the runs that a run amends, newest first.
type lineage []earlierRun

// earlierRun is a run that has been amended, or is about to be.
type earlierRun struct {
	state    *journal.State
	missions spec.Missions
	// approved has the commit of each approval that has not been spent.
	approved map[ids.Unit]ids.Commit
}

// readLineage reads a run and those that it amends, and fetches what this machine lacks of their work.
func (d *draft) readLineage(ctx context.Context, run string) (lineage, error) {
	runs := &Runs{d.cfg}
	var all lineage
	for run != "" {
		old, err := runs.readEarlier(ctx, run)
		if err != nil {
			return nil, err
		}
		if err := d.fetchWork(ctx, old.state); err != nil {
			return nil, err
		}
		all = append(all, old)
		run = ""
		if amends := old.state.Created.Amends; amends != nil {
			run = amends.From
		}
	}
	return all, nil
}

func (r *Runs) readEarlier(ctx context.Context, run string) (old earlierRun, err error) {
	old.state, err = r.fold(ctx, run, nil)
	if err != nil {
		return old, err
	}
	old.missions, err = readMissions(ctx, r.cfg.Ledger, run)
	if err != nil {
		return old, err
	}
	old.missions = old.missions[:len(old.state.Missions)] // a kill may have come between a spec and its event
	report, err := r.reportWithParks(ctx, old.state)
	if err != nil {
		return old, err
	}
	old.approved = map[ids.Unit]ids.Commit{}
	for _, p := range report.Parked {
		if p.Approved && !p.Landing && !p.Uncertain && p.Question == "" {
			old.approved[ids.Task(p.Task).Unit()] = ids.Commit(p.Commit)
		}
	}
	return old, nil
}

func (d *draft) fetchWork(ctx context.Context, s *journal.State) error {
	repo := d.site.repo
	if s.Opened.Portable && s.Ended.Status != Delivered {
		if err := obtain(ctx, repo.Store, s.Created); err != nil {
			return err
		}
	}
	if commit := s.Delivered.Commit; commit != "" && !repo.Has(ctx, commit) {
		// What cannot be had is done again, and the preview says so.
		_, _ = repo.Store.Fetch(ctx, s.Delivered.Branch)
	}
	return ctx.Err()
}

// effects returns those that have started in the run, or before it.
func (r earlierRun) effects() []event.Effect {
	s := r.state
	effects := slices.Clone(s.Effects)
	for _, state := range s.Units {
		if u := r.missions.Unit(state.ID); !state.HasStarted && carry.HasStarted(s, u) {
			effects = append(effects, event.Effect{Run: s.Created.Run, Unit: u.ID, Command: u.Command, RanOn: state.FirstFrom})
		}
	}
	return effects
}

// onBranch names the mission's units that have a commit on the branch, but for effects.
func (r earlierRun) onBranch(mission ids.Mission) []string {
	var names []string
	for _, u := range r.state.Units {
		if u.OnBranch != "" && u.ID.Mission() == mission && !r.missions.Unit(u.ID).IsEffect() {
			names = append(names, u.ID.Name())
		}
	}
	return names
}

// hasDelivered reports whether one of the runs has made the branch.
func (l lineage) hasDelivered() bool {
	return slices.ContainsFunc(l, func(old earlierRun) bool { return old.state.Delivered.Branch != "" })
}

// forEngine returns what tells their commits from those of people.
func (l lineage) forEngine() engine.Earlier {
	earlier := engine.Earlier{Delivered: l.hasDelivered(), Commits: map[ids.Commit]ids.Unit{}}
	for _, old := range slices.Backward(l) {
		earlier.Bases = append(earlier.Bases, old.state.Created.Base)
		maps.Copy(earlier.Commits, old.state.Commits)
	}
	return earlier
}

// carried returns what a mission that starts on a commit takes over, from the newest
// run that got as far as it. It is nil unless the run amends another.
func (d *draft) carried(ctx context.Context, m *spec.Mission, start ids.Commit) (*event.Carried, error) {
	if d.created.Amends == nil {
		return nil, nil
	}
	repo := d.site.repo
	to := carry.To{Mission: m, Start: start, Contract: d.created.Contract, AfterEffect: len(d.created.Amends.Effects) > 0}
	i := slices.IndexFunc(d.amended, func(old earlierRun) bool { return old.missions.Mission(m.ID) != nil })
	if i < 0 {
		return new(carry.Nothing(to)), nil
	}
	old := d.amended[i]
	from := carry.From{State: old.state, Mission: old.missions.Mission(m.ID), Has: func(c ids.Commit) bool { return repo.Has(ctx, c) }}
	if i == 0 {
		from.Approved = old.approved
	}
	tree, err := repo.Tree(ctx, start)
	if err != nil {
		return nil, err
	}
	first, _ := from.Span()
	if oldStart := old.state.Line.At(first); from.Has(oldStart) {
		oldTree, err := repo.Tree(ctx, oldStart)
		if err != nil {
			return nil, err
		}
		to.SameTree = tree == oldTree
	}
	carried := carry.Mission(from, to)
	return &carried, ctx.Err() // or a commit may have seemed to be gone
}

// keepCarried makes the commits that a mission takes over the run's own.
func (d *draft) keepCarried(ctx context.Context, c *event.Carried) error {
	var commits []string
	for _, p := range c.Units {
		if !p.Work.Empty() {
			commits = append(commits, string(p.Work.From), string(p.Work.Snapshot))
		}
	}
	store := d.site.repo.Store
	if err := store.Keep(ctx, d.created.Run, commits...); err != nil || !d.cfg.Portable {
		return err
	}
	return store.Share(ctx, d.created.Run, commits...)
}
