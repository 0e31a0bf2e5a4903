package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/testrun"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm/job/tests"
)

// baseline checks a mission where it starts, once and before any worker is paid,
// and returns the units to skip.
func (e *Engine) baseline(ctx context.Context, m *spec.Mission, b *background) (map[ids.Unit]bool, error) {
	done := journal.View(e.cfg.Journal, func(s *journal.State) *event.Baseline { return s.Mission(m.ID).Baseline })
	if done == nil {
		passing, err := e.checkBaseline(ctx, m, b)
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

// isAskedFirst reports whether the baseline must know if the unit's proofs pass already.
func isAskedFirst(u *spec.Unit, strict ...spec.AlreadyPassing) bool {
	return u.IsPrompt() && !u.Parks() && (u.AlreadyPassing == spec.Skip || slices.Contains(strict, u.AlreadyPassing))
}

// skippedChange is what a unit hands on when no worker runs for it.
func (e *Engine) skippedChange(u *spec.Unit, serial int) event.Change {
	line := e.queue.Line()
	return event.Change{Unit: u.ID, From: line.Tip(), Snapshot: line.Tip(), Serial: serial, Epoch: line.Epoch(), Skipped: true}
}

// CheckBaseline says whether, on the run's base, the guards pass and each prompt
// unit has a proof that fails, unless it says that it needs none. It records nothing.
func CheckBaseline(ctx context.Context, site Site, m *spec.Mission) error {
	p, queue := unrecorded(site, spec.Missions{m}, site.Run.Base, func(string) {})
	_, err := p.checkBaseline(ctx, queue, m, spec.Refuse, spec.Grade)
	return err
}

// unrecorded returns a prover, and a queue that can only run proofs, with nothing on its line.
func unrecorded(site Site, missions spec.Missions, base ids.Commit, flaky func(command string)) (*prover, *land.Queue) {
	all := func() spec.Missions { return missions }
	p := newProver(newJobs(site, func() ids.Commit { return site.Run.Base }), all)
	return p, land.New(land.Config{
		Git: site.Repo, Parallel: site.Parallel, Missions: all, Prove: p.runOnce,
		Record: func(_ context.Context, e event.Payload) error {
			if f, ok := e.(event.Flaky); ok {
				flaky(f.Command)
			}
			return nil
		},
	}, land.Line{Base: base})
}

// checkBaseline checks that the guards pass on the checked commit, and that a prompt
// unit with one of the strict settings has a proof that fails there. It returns the units to skip.
func (p *prover) checkBaseline(ctx context.Context, queue *land.Queue, m *spec.Mission, strict ...spec.AlreadyPassing) ([]*spec.Unit, error) {
	var guards []land.Run
	for _, command := range m.Guards {
		guards = append(guards, land.Run{Proof: m.Guard(command)})
	}
	base := queue.Line().Checked()
	failure, err := queue.FirstFailure(ctx, guards, base)
	if err != nil {
		return nil, err
	}
	if failure != nil {
		return nil, p.redGuard(ctx, failure, base)
	}
	if err := p.checkRaces(ctx, m, base); err != nil {
		return nil, err
	}
	asked := slices.DeleteFunc(slices.Clone(m.Units), func(u *spec.Unit) bool { return !isAskedFirst(u, strict...) })
	passing, err := alreadyPassing(ctx, queue, asked, base, p.jobs.site.Parallel)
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
		return nil, baselineError(fmt.Errorf("the proofs of %s pass before any work, so they cannot show that it was done: "+
			"add a proof that fails today, or set already_passing to skip or run", strings.Join(refused, ", ")))
	}
	return passing, nil
}

// checkRaces refuses a unit with candidates that has no red proof to tell them apart by.
func (p *prover) checkRaces(ctx context.Context, m *spec.Mission, base ids.Commit) error {
	for _, u := range m.Units {
		red := u.Candidates < 2 || u.Parks() || u.AlreadyPassing == spec.Skip
		for i := 0; i < len(u.Proofs) && !red; i++ {
			run, err := p.observe(ctx, land.Run{Proof: u.Proof(u.Proofs[i]), Owner: u.ID, Commit: base})
			if err != nil {
				return err
			}
			red = run.Red()
		}
		if !red {
			return baselineError(fmt.Errorf("%s has candidates, and no proof that fails before any work, so the one that did least would win: "+
				"add a test that fails today, or drop candidates", u.ID.Name()))
		}
	}
	return nil
}

// maxSkipRounds bounds the search for a guard that passes. A test that crashes
// its runner hides the failures after it until it is skipped.
const maxSkipRounds = 4

// redGuard returns the error for a guard that fails on the base. If it can, it
// offers one that skips the failed tests, which it has seen pass.
func (p *prover) redGuard(ctx context.Context, failure *event.Failure, base ids.Commit) error {
	const opening = "a guard fails on the base, before any work; fix it there, or "
	guard := failure.Proof
	var failed []tests.Test
	for range maxSkipRounds {
		run, err := p.observe(ctx, land.Run{Proof: guard, Commit: base})
		if err != nil {
			return err
		}
		if run.Passed() && len(failed) > 0 {
			return baselineError(fmt.Errorf(opening+"use this guard, which skips the tests that fail:\n  %s\nThe failure was of %w", guard.Command, failure))
		}
		more := run.Tests.With(tests.Failed)
		failed = append(failed, more...)
		skipping, possible := testrun.Skipping(failure.Proof.Command, failed)
		if len(more) == 0 || !possible {
			break
		}
		guard.Command = skipping
	}
	return baselineError(fmt.Errorf(opening+"narrow it or drop it from the guards: %w", failure))
}

func baselineError(err error) error {
	return fault.Because(fault.Baseline, fault.Errorf(fault.Policy, "baseline: %w", err))
}

// alreadyPassing returns those of the units that have no failing proof on base.
// A proof that many of them share runs once.
func alreadyPassing(ctx context.Context, queue *land.Queue, units []*spec.Unit, base ids.Commit, parallel int) ([]*spec.Unit, error) {
	type result = func() (*event.Failure, error)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	results := map[event.Proof]result{}
	passes := make([]bool, len(units))
	for i, u := range units {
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
	for i, u := range units {
		if passes[i] {
			passing = append(passing, u)
		}
	}
	return passing, err
}
