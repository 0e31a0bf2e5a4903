package engine

import (
	"context"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// baseline checks a mission where it starts, once and before any worker is paid,
// and returns the units to skip.
func (e *Engine) baseline(ctx context.Context, m *spec.Mission) (map[ids.Unit]bool, error) {
	done := journal.View(e.cfg.Journal, func(s *journal.State) *event.Baseline { return s.Mission(m.ID).Baseline })
	if done == nil {
		passing, err := checkBaseline(ctx, e.queue, m, e.cfg.Parallel)
		if err != nil {
			return nil, err
		}
		done = &event.Baseline{Mission: m.ID}
		for _, u := range passing {
			done.Skipped = append(done.Skipped, u.ID.Name())
			// It lands before any work, so that whoever breaks its proofs comes later.
			if len(u.Needs) == 0 {
				if _, err := e.queue.Land(ctx, e.skippedChange(u, 0)); err != nil {
					return nil, err
				}
			}
		}
		if err := e.record(ctx, *done); err != nil {
			return nil, err
		}
	}
	skipped := map[ids.Unit]bool{}
	for _, name := range done.Skipped {
		skipped[m.ID.Unit(name)] = true
	}
	return skipped, nil
}

// skippedChange is what a unit hands on when no worker runs for it.
func (e *Engine) skippedChange(u *spec.Unit, serial int) event.Change {
	line := e.queue.Line()
	return event.Change{Unit: u.ID, From: line.Tip(), Snapshot: line.Tip(), Serial: serial, Epoch: line.Epoch(), Skipped: true}
}

// CheckBaseline says whether a mission would get past its baseline on the run's
// base. It records nothing.
func CheckBaseline(ctx context.Context, site Site, m *spec.Mission) error {
	_, err := checkBaseline(ctx, unrecordedQueue(site, spec.Missions{m}, site.Run.Base), m, site.Parallel)
	return err
}

// unrecordedQueue returns a queue that can only run proofs, with nothing on its line.
func unrecordedQueue(site Site, missions spec.Missions, base ids.Commit) *land.Queue {
	all := func() spec.Missions { return missions }
	p := newProver(newJobs(site, func() ids.Commit { return site.Run.Base }), all)
	return land.New(land.Config{
		Git: site.Repo, Parallel: site.Parallel, Missions: all, Prove: p.prove,
		Record: func(context.Context, event.Payload) error { return nil },
	}, land.Line{Base: base})
}

// checkBaseline checks that the guards pass on the checked commit, and that each
// prompt unit has a proof that fails there. It returns the units to skip.
func checkBaseline(ctx context.Context, queue *land.Queue, m *spec.Mission, parallel int) ([]*spec.Unit, error) {
	var guards []land.Run
	for _, command := range m.Guards {
		guards = append(guards, land.Run{Proof: m.Guard(command)})
	}
	base := queue.Line().Checked()
	failure, err := queue.Hold(ctx, guards, base)
	if err != nil {
		return nil, err
	}
	if failure != nil {
		return nil, baselineError("a guard fails on the base, before any work; fix it there, or drop it from the guards: %w", failure)
	}
	passing, err := alreadyPassing(ctx, queue, m, base, parallel)
	if err != nil {
		return nil, err
	}
	var refused []string
	for _, u := range passing {
		if u.AlreadyPassing != spec.Skip {
			refused = append(refused, u.ID.Name())
		}
	}
	if len(refused) > 0 {
		return nil, baselineError("the proofs of %s pass before any work, so they cannot show that it was done: "+
			"add a proof that fails today, or set already_passing to skip or run", strings.Join(refused, ", "))
	}
	return passing, nil
}

func baselineError[T string | *event.Failure](format string, arg T) error {
	return fault.Because(fault.Baseline, fault.Errorf(fault.Policy, "baseline: "+format, arg))
}

// alreadyPassing returns the prompt units that have no failing proof on base.
// A proof that many units share runs once.
func alreadyPassing(ctx context.Context, queue *land.Queue, m *spec.Mission, base ids.Commit, parallel int) ([]*spec.Unit, error) {
	type result = func() (*event.Failure, error)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	results := map[event.Proof]result{}
	passes := make([]bool, len(m.Units))
	for i, u := range m.Units {
		if !u.IsPrompt() || u.Parks() || u.AlreadyPassing == spec.RunAnyway {
			continue
		}
		var own []result
		for _, command := range u.Proofs {
			run := land.Run{Proof: u.Proof(command), Owner: u.ID, Commit: base, Clean: true}
			if results[run.Proof] == nil {
				results[run.Proof] = sync.OnceValues(func() (*event.Failure, error) { return queue.Prove(ctx, run) })
			}
			own = append(own, results[run.Proof])
		}
		group.Go(func() error {
			for _, result := range own {
				if failure, err := result(); failure != nil || err != nil {
					return err
				}
			}
			passes[i] = true
			return nil
		})
	}
	err := group.Wait()
	var passing []*spec.Unit
	for i, u := range m.Units {
		if passes[i] {
			passing = append(passing, u)
		}
	}
	return passing, err
}
