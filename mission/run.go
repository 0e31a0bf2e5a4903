package mission

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/workspace"
)

// Plan says what a run does. A resume calls it again from the top, so it must
// make the same calls with the same arguments: whatever varies must come from
// the Handle, whose answers are stored.
type Plan func(ctx context.Context, h *Handle) error

// Run runs a plan, or with [Config.Resume] goes on with a stored run.
//
// The error is nil only if the report's status is [Delivered]. Otherwise it has
// the report's origin, and matches [ErrInvalid] for bad input, [ErrParked] if
// the run waits for a person, model.ErrBudget if the budget ended, and ctx's error if it was interrupted. What
// passed is delivered in every case but the last.
//
// A run is stored from the plan's first valid, confirmed call. If it did not
// get so far, the report's Run is empty.
func Run(ctx context.Context, cfg Config, plan Plan) (Report, error) {
	s, err := open(ctx, cfg)
	if err != nil {
		return unstarted(ctx, err), err
	}
	h := &Handle{s: s, commit: s.meta.Base}
	err = h.conclude(ctx, h.call(ctx, plan))
	if s.engine == nil {
		s.close(ctx)
		return unstarted(ctx, err), err
	}
	return s.end(ctx, err)
}

// errDryRun stops a plan at its first call.
var errDryRun = errors.New("a dry run ends at the plan's first call")

// DryRun says what [Run] would do first. The plan's first call returns an
// error, so a later mission, or one that is made from an agent's answer, is
// not shown. It stores no run, and runs no command and no model.
func DryRun(ctx context.Context, cfg Config, plan Plan) (Preview, error) {
	if cfg.Resume != "" {
		return Preview{}, invalid("a dry run cannot resume: the status of run %s shows what is left of it", cfg.Resume)
	}
	var first *Preview
	cfg.Runner = nil
	cfg.Confirm = func(_ context.Context, p Preview) (bool, error) {
		first = &p
		return false, errDryRun
	}
	s, err := open(ctx, cfg)
	if err != nil {
		return Preview{}, err
	}
	defer s.close(ctx)
	s.dry = true
	h := &Handle{s: s, commit: s.meta.Base}
	if err := h.call(ctx, plan); first == nil {
		return s.preview(), err
	}
	return *first, nil
}

// CheckBaseline says whether a mission would get past its baseline: it compiles,
// its guards pass on the base, and each prompt unit has a proof that fails
// there. It runs those commands, but asks no model and stores no run.
func CheckBaseline(ctx context.Context, cfg Config, opts Options) error {
	cfg.Ledger, cfg.Resume, cfg.Portable, cfg.Runner, cfg.Confirm, cfg.Observe = ledger.Memory(), "", false, nil, nil, nil
	s, err := open(ctx, cfg)
	if err != nil {
		return err
	}
	defer s.close(ctx)
	s.dir = ""
	m, err := s.compile(ctx, "mission-1", opts)
	if err != nil {
		return err
	}
	s.engine.Add(m)
	_, err = s.engine.Baseline(ctx, m)
	return err
}

func (h *Handle) call(ctx context.Context, plan Plan) (err error) {
	// What the plan left running stops with it.
	ctx, cancel := context.WithCancel(ctx)
	h.ctx = ctx
	defer h.wait()
	defer cancel()
	defer fault.Recover(&err, "the plan")
	return plan(ctx, h)
}

// conclude returns the run's error, given the plan's. A plan cannot turn a
// mission that fell short into a success by dropping its error.
func (h *Handle) conclude(ctx context.Context, err error) error {
	for _, own := range []error{h.halted, h.shortfall} {
		if err == nil {
			err = own
		} else if own != nil && !errors.Is(err, own) {
			return errors.Join(own, err)
		} else if own != nil {
			break
		}
	}
	if err != nil {
		return err
	}
	s := h.s
	if err := s.begin(ctx); err != nil {
		return err
	}
	if stored := len(s.specs); h.missions < stored {
		return invalid("%w: the run has %d missions, and the plan now ends after %d", ErrResumeMismatch, stored, h.missions)
	}
	if err := s.engine.Deliver(ctx, h.missions > 0); err != nil {
		return err
	}
	if s.stood.Status == string(Delivered) {
		s.restoreBranch(ctx)
	}
	if s.shares() {
		if err := unshare(ctx, s.repo, s.meta); err != nil {
			return s.journal.Record(ctx, journal.Warning{Message: fmt.Sprintf("the run's refs under refs/muster/ are left for gc to remove: %v", err)})
		}
	}
	return nil
}

// restoreBranch makes the branch of a run that was delivered before, in case it
// has been deleted since. One that somebody has built on is theirs.
func (s *session) restoreBranch(ctx context.Context) {
	d := journal.View(s.journal, func(s *journal.State) journal.Delivered { return s.Delivered })
	if d.Branch == "" {
		return
	}
	if err := s.repo.Deliver(ctx, d.Branch, d.Commit); err != nil && !errors.Is(err, workspace.ErrMoved) && !errors.Is(err, workspace.ErrCheckedOut) {
		s.warn(fmt.Errorf("the branch may be gone: %w", err))
	}
}

// ending says how a run with this error ends.
func ending(ctx context.Context, err error) journal.Ended {
	if err == nil {
		return journal.Ended{Status: string(Delivered)}
	}
	status, origin := Failed, fault.OriginOf(err)
	switch {
	case ctx.Err() != nil:
		status, origin = Interrupted, fault.Infra
	case errors.Is(err, ErrParked):
		status, origin = Parked, ""
	case origin == fault.Policy:
		status = Refused
	}
	return journal.Ended{Status: string(status), Origin: origin, Error: err.Error()}
}

func unstarted(ctx context.Context, err error) Report {
	r := new(Tracker).Report()
	e := ending(ctx, err)
	r.Status, r.Origin, r.Error = Status(e.Status), e.Origin, e.Error
	return r
}

// end records how the run ended, gives it up, and reports.
func (s *session) end(ctx context.Context, err error) (Report, error) {
	if err != nil && ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		err = errors.Join(ctx.Err(), err)
	}
	// A resume that does not fit has changed nothing, so the run stands as it did.
	ended := ending(ctx, err)
	if errors.Is(err, ErrResumeMismatch) && s.stood.Status != "" {
		ended = s.stood
	}
	if failed := errors.Join(s.answers.flush(s.dir), s.journal.Record(ctx, ended)); failed != nil && fault.OriginOf(err) != fault.Infra {
		err = fault.Errorf(fault.Infra, "recording the end of the run (%s): %w", ended.Status, failed)
	}
	_ = (&Runs{s.cfg}).prune(ctx, s.meta.Run) // housekeeping must not fail a finished run
	s.close(ctx)
	report := s.report()
	ended = ending(ctx, err)
	report.Status, report.Origin, report.Error = Status(ended.Status), ended.Origin, ended.Error
	if failed := addParked(context.WithoutCancel(ctx), s.cfg.Ledger, &report); failed != nil {
		report.Warnings = append(report.Warnings, failed.Error())
	}
	return report, err
}
