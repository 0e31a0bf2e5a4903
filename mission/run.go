package mission

import (
	"context"

	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/mission/ids"
)

// Run runs a plan, or with [Config.Resume] goes on with a stored run.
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

// Live is a run that [Start] began in this process. Its methods may be called at once.
type Live struct {
	session *session
	done    chan struct{}
	// report and err are set before done is closed.
	report Report
	err    error
}

// Start is [Run] in the background. It checks cfg, and returns without waiting
// for the repository or the plan; whatever goes wrong after that comes from
// [Live.Wait]. The run ends early if ctx does.
func Start(ctx context.Context, cfg Config, plan Plan) (*Live, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	l := &Live{session: newSession(cfg), done: make(chan struct{})}
	go func() {
		defer close(l.done)
		l.report, l.err = l.session.run(ctx, plan)
	}()
	return l, nil
}

// ID returns the run's id. [Runs] knows it from the plan's first valid, confirmed call.
func (l *Live) ID() string { return l.session.id }

// Done is closed when the run has ended.
func (l *Live) Done() <-chan struct{} { return l.done }

// Wait waits for the run to end, and returns what [Run] would.
func (l *Live) Wait() (Report, error) {
	<-l.done
	return l.report, l.err
}

// Report returns how the run stands now. Until it has ended, that is [Running].
func (l *Live) Report() Report {
	select {
	case <-l.done:
		return l.report
	default:
	}
	r := l.session.report()
	r.Status = Running
	return r
}

// run is the whole of a session.
func (s *session) run(ctx context.Context, plan Plan) (Report, error) {
	err := s.open(ctx)
	if err == nil {
		err = s.conclude(ctx, callPlan(ctx, plan, s))
	}
	if s.engine == nil {
		s.close(ctx)
		return unstarted(ctx, err), err
	}
	return s.end(ctx, err)
}

// CheckBaseline says whether a mission would get past its baseline: it compiles,
// its guards pass on the base, and each prompt unit has a proof that fails
// there. It runs those commands, but asks no model and stores no run.
func CheckBaseline(ctx context.Context, cfg Config, opts Options) error {
	cfg.Resume = ""
	cfg.Runner = nil
	cfg, err := cfg.withDefaults()
	if err != nil {
		return err
	}
	d, err := draftNew(ctx, cfg, newRunID())
	if err != nil {
		return err
	}
	defer d.site.close()
	m, err := d.compile(ids.NthMission(1), opts, nil)
	if err != nil {
		return err
	}
	if err := d.checkAccess(m); err != nil {
		return err
	}
	return engine.CheckBaseline(ctx, d.site.forEngine(d.created, cfg.Parallel), m)
}
