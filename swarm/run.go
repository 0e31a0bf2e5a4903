package swarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/muster/muster/ledger"
)

// Run runs the tasks of spec that the ledger does not show as done. It returns
// once every call that it made has returned, with a report on each task.
//
// The error is nil if all tasks are done. Otherwise it is the first that applies:
//
//   - [ErrInvalid], [ErrMismatch] or [ledger.ErrLeased], and nothing ran.
//   - The ledger's or [Config.Checkpoint]'s error. After a ledger's, the report
//     may show results that were not recorded.
//   - ctx's error. Tasks in flight are pending again and spend no attempt, but
//     one that succeeds while the run stops is recorded.
//   - [ErrFailed], [ErrParked] or [ErrRejected], after all else has run.
//
// On a resume, a task that was in flight or had failed is pending again. If it
// had run out of attempts, it and its group's count start afresh, unless
// [Config.KeepFailed] is set. If it is gated and not [Task.Repeatable], it parks
// again as [Park.Uncertain].
func Run(ctx context.Context, spec Spec, cfg Config) (report Report, err error) {
	s, err := prepare(spec, &cfg)
	if err != nil {
		return untouched(spec), err
	}
	lease := cfg.Lease
	if lease == nil {
		lease, err = cfg.Ledger.Lease(ctx, cfg.Run)
		if err != nil {
			return untouched(spec), err
		}
		defer func() {
			if released := lease.Release(); released != nil && err == nil {
				err = released
			}
		}()
	}
	logs := &reader{store: cfg.Ledger, run: cfg.Run}
	if err := logs.restore(ctx, s); err != nil {
		return untouched(spec), err
	}
	err = newRunner(ctx, cfg, s, lease).run(logs)
	report = s.report()
	if err == nil {
		err = s.endError(report)
	}
	return report, err
}

// prepare checks the arguments of Run, and fills in their defaults.
func prepare(spec Spec, cfg *Config) (*scheduler, error) {
	switch {
	case cfg.Executor == nil:
		return nil, errors.New("swarm.Config has no Executor")
	case cfg.Parallel < 0:
		return nil, fmt.Errorf("swarm.Config.Parallel is %d; use 0 for the default", cfg.Parallel)
	case cfg.Ledger == nil && cfg.Lease != nil:
		return nil, errors.New("swarm.Config has a Lease, but not the Ledger that it is from")
	case cfg.Ledger == nil && cfg.Wait:
		return nil, errors.New("swarm.Config.Wait needs a Ledger in which to make decisions")
	case cfg.Ledger == nil:
		cfg.Ledger = ledger.Memory()
	}
	cfg.Parallel = cmp.Or(cfg.Parallel, max(runtime.GOMAXPROCS(0), 4))
	cfg.Run = cmp.Or(cfg.Run, spec.ID, "swarm")
	g, err := newGraph(spec)
	if err != nil {
		return nil, err
	}
	if spec.Hash == "" {
		g.spec.Hash, err = spec.Digest()
		if err != nil {
			return nil, err
		}
	}
	s := newScheduler(g, cfg.Parallel)
	s.maxWorkers = cfg.Workers
	s.keepFailed = cfg.KeepFailed
	s.ungated = cfg.Ungated
	return s, nil
}

// untouched is the report of a run that could not begin.
func untouched(spec Spec) Report {
	tasks := make([]TaskReport, len(spec.Tasks))
	for i := range tasks {
		tasks[i] = TaskReport{ID: spec.Tasks[i].ID, Status: Pending}
	}
	return Report{Tasks: tasks}
}
