package mission

import (
	"context"
	"errors"

	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission/ids"
)

// Run runs a plan, with [Config.Resume] goes on with a stored run, or with
// [Config.Amend] takes one over.
//
// The error is nil only if the report's status is [Delivered]. Otherwise it has
// the report's origin and cause, and matches [ErrInvalid] for bad input,
// [ErrParked] if the run waits for a person, model.ErrBudget if the budget ended,
// and ctx's error if it was interrupted. What passed is delivered in every case
// but the last.
//
// A run is stored from the plan's first valid, confirmed call. If it did not
// get so far, the report's Run is empty.
func Run(ctx context.Context, cfg Config, plan Plan) (Report, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return unstarted(ctx, err), err
	}
	return newSession(cfg).run(ctx, plan)
}

// run is the whole of a session.
func (s *session) run(ctx context.Context, plan Plan) (Report, error) {
	err := s.open(ctx)
	if err == nil {
		err = s.holdBudget(ctx)
	}
	if err == nil {
		err = s.work(ctx, plan)
	}
	if s.engine == nil {
		s.close(ctx)
		return unstarted(ctx, err), err
	}
	return s.end(ctx, err)
}

// work runs the plan, until it ends or an amendment asks for the run.
func (s *session) work(ctx context.Context, plan Plan) error {
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer s.watch(ctx, func() { stop(ErrAmended) })()
	err := s.conclude(working, callPlan(working, plan, s))
	if err != nil && errors.Is(context.Cause(working), ErrAmended) {
		return ErrAmended
	}
	return err
}

// CheckBaseline says whether a mission would get past its baseline: it compiles,
// its guards pass on the base, and each prompt unit has a proof that fails
// there. It runs those commands in the sandbox, but asks no model, council or
// person, and stores no run. Package planner checks each draft with it.
func CheckBaseline(ctx context.Context, cfg Config, opts Options) error {
	cfg.Resume = ""
	cfg.Amend = nil
	cfg.Runner = nil
	cfg, err := cfg.withDefaults()
	if err != nil {
		return err
	}
	d, err := draftNew(ctx, cfg, text.NewID())
	if err != nil {
		return err
	}
	defer d.site.close()
	x, err := d.complete(ctx, ids.NthMission(1), opts, d.created.Base)
	if err != nil {
		return err
	}
	m, err := d.compile(ids.NthMission(1), x.Options, nil)
	if err == nil {
		err = d.checkAccess(m)
	}
	if err != nil {
		return x.onPlan(err)
	}
	return engine.CheckBaseline(ctx, d.site.forEngine(d.created, cfg.Parallel), m)
}
