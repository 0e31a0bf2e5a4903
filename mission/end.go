package mission

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/workspace"
)

// conclude returns the run's error, given the plan's. A plan cannot turn a
// mission that fell short into a success by dropping its error.
func (s *session) conclude(ctx context.Context, planErr error) error {
	own := s.haltedBy()
	if own == nil {
		own = s.missions.shortfall
	}
	switch {
	case own != nil && planErr == nil:
		return own
	case own != nil && !errors.Is(planErr, own):
		return errors.Join(own, planErr)
	case planErr != nil:
		return planErr
	}
	if err := s.begin(ctx); err != nil {
		return err
	}
	called := len(s.missions.called)
	if stored := len(s.missions.stored); called < stored {
		return invalid("%w: the run has %d missions, and the plan now ends after %d", ErrResumeMismatch, stored, called)
	}
	if err := s.engine.Deliver(ctx, called > 0); err != nil {
		return err
	}
	if s.stood.Status == Delivered {
		s.restoreBranch(ctx)
	}
	if !s.shares() {
		return nil
	}
	if err := unshare(ctx, s.draft.site.repo.Store, s.draft.created); err != nil {
		return s.journal.Record(ctx, event.Warning{Message: fmt.Sprintf("the run's refs under refs/muster/ are left for gc to remove: %v", err)})
	}
	return nil
}

// restoreBranch makes the branch of a run that was delivered before, in case it
// has been deleted since. One that somebody has built on is theirs.
func (s *session) restoreBranch(ctx context.Context) {
	d := journal.View(s.journal, func(s *journal.State) event.Delivered { return s.Delivered })
	if d.Branch == "" {
		return
	}
	err := s.draft.site.repo.Deliver(ctx, d.Branch, d.Commit)
	if err != nil && !errors.Is(err, workspace.ErrMoved) && !errors.Is(err, workspace.ErrCheckedOut) {
		s.warn(fmt.Errorf("the branch may be gone: %w", err))
	}
}

// ending says how a run with this error ends.
func ending(ctx context.Context, err error) event.Ended {
	if err == nil {
		return event.Ended{Status: Delivered}
	}
	e := event.Ended{Status: Failed, Origin: fault.OriginOf(err), Cause: fault.CauseOf(err), Error: err.Error()}
	switch {
	case ctx.Err() != nil || errors.Is(err, ErrAmended):
		return event.Ended{Status: Interrupted, Origin: fault.Infra, Error: e.Error}
	case errors.Is(err, ErrParked):
		return event.Ended{Status: Parked, Error: e.Error}
	case e.Origin == fault.Policy:
		e.Status = Refused
	}
	return e
}

func (r *Report) setEnding(e event.Ended) {
	r.Status = e.Status
	r.Origin = e.Origin
	r.Cause = e.Cause
	r.Error = e.Error
}

func unstarted(ctx context.Context, err error) Report {
	r := reportOf(new(journal.State))
	r.setEnding(ending(ctx, err))
	return r
}

// end records how the run ended, gives it up, and reports.
func (s *session) end(ctx context.Context, err error) (Report, error) {
	if err != nil && ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		err = errors.Join(ctx.Err(), err)
	}
	ended := ending(ctx, err)
	if errors.Is(err, ErrResumeMismatch) && s.cfg.Resume != "" {
		// A resume that does not fit has changed nothing, so the run stands as it did.
		ended = s.stood
	}
	failed := errors.Join(s.questions.answers.flush(s.dir), s.journal.Record(ctx, ended))
	if failed != nil && fault.OriginOf(err) != fault.Infra {
		err = fault.Errorf(fault.Infra, "recording the end of the run (%s): %w", ended.Status, failed)
	}
	_ = (&Runs{s.cfg}).prune(ctx, s.id) // housekeeping must not fail a finished run
	s.close(ctx)
	report := s.report()
	report.setEnding(ending(ctx, err))
	if failed := addParked(context.WithoutCancel(ctx), s.cfg.Ledger, &report); failed != nil {
		report.Warnings = append(report.Warnings, failed.Error())
	}
	return report, err
}
