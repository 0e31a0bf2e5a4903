package engine

import (
	"context"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/land"
)

// Baseline checks, once and before any worker is paid, that the guards pass
// where the mission starts, and that each prompt unit has a proof that fails
// there. It returns the units to skip.
func (e *Engine) Baseline(ctx context.Context, m *Mission) ([]string, error) {
	done := journal.View(e.cfg.Journal, func(s *journal.State) journal.Baseline { return s.Baselines[m.Spec.ID] })
	if done.Mission != "" {
		return done.Skipped, nil
	}
	base := e.Checked()
	if failure, err := e.queue.Holds(ctx, m.guards, base); err != nil {
		return nil, err
	} else if failure != nil && strings.HasPrefix(failure.Reason, "setup `") {
		return nil, fault.Errorf(fault.Policy, "baseline: no guard can run on the base, as %s\n%s", failure.Reason, failure.Output)
	} else if failure != nil {
		return nil, fault.Errorf(fault.Policy, "baseline: a guard fails on the base, before any work; fix it there, or drop it from the guards: %w", failure)
	}
	passing, err := e.alreadyPassing(ctx, m, base)
	if err != nil {
		return nil, err
	}
	done.Mission = m.Spec.ID
	var refused []string
	for _, u := range passing {
		if u.Args.AlreadyPassing == passingSkip {
			done.Skipped = append(done.Skipped, u.Name)
		} else {
			refused = append(refused, u.Name)
		}
	}
	if len(refused) > 0 {
		return nil, fault.Errorf(fault.Policy, "baseline: the proofs of %s pass before any work, so they cannot show that it was done: "+
			"add a proof that fails today, or set already_passing to skip or run", strings.Join(refused, ", "))
	}
	return done.Skipped, e.cfg.Journal.Record(ctx, done)
}

// alreadyPassing returns the prompt units that have no failing proof on base.
// A proof that many units share runs once.
func (e *Engine) alreadyPassing(ctx context.Context, m *Mission, base string) ([]*Unit, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(e.cfg.Parallel)
	runs := map[land.Proof]func() (*land.Failure, error){}
	passes := make([]bool, len(m.Units))
	for i, u := range m.Units {
		if !u.prompted() || u.parks() || u.Args.AlreadyPassing == passingRun {
			continue
		}
		var own []func() (*land.Failure, error)
		for _, p := range u.Proofs {
			if runs[p] == nil {
				runs[p] = sync.OnceValues(func() (*land.Failure, error) { return e.queue.Prove(ctx, p, u.ID, base) })
			}
			own = append(own, runs[p])
		}
		group.Go(func() error {
			for _, run := range own {
				if failure, err := run(); failure != nil || err != nil {
					return err
				}
			}
			passes[i] = true
			return nil
		})
	}
	err := group.Wait()
	var passing []*Unit
	for i, u := range m.Units {
		if passes[i] {
			passing = append(passing, u)
		}
	}
	return passing, err
}

// Rerun runs the guards and every landed proof afresh on the checked commit,
// and says how many there are.
func (e *Engine) Rerun(ctx context.Context) (int, error) {
	proofs := e.queue.Due()
	failure, err := e.queue.Holds(ctx, proofs, e.Checked())
	if failure != nil {
		err = fault.Errorf(fault.Code, "the delivered commit fails %w", failure)
	}
	return len(proofs), err
}
