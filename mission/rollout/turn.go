package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/pullrequest"
)

// turn does what is left to do for one repository. Its error is ctx's or the
// ledger's: the repository's own failure is recorded.
func (r *rollout) turn(ctx context.Context, e entry) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	run, err := r.runOf(ctx, e.repo)
	if err != nil || !r.isDue(run) && !r.lacksPullRequest(e.repo, run) {
		return err
	}
	failure := r.advance(ctx, e, run)
	if err := ctx.Err(); err != nil {
		return err
	}
	if failure != nil {
		if err := r.record(ctx, failed{Repo: e.repo, Origin: fault.OriginOf(failure), Error: failure.Error()}); err != nil {
			return err
		}
	}
	row, err := r.repoReport(ctx, e.repo)
	if err == nil && r.cfg.Finished != nil {
		r.telling.Lock()
		defer r.telling.Unlock()
		r.cfg.Finished(row)
	}
	return err
}

// isDue reports whether starting or resuming a run would do something new.
func (r *rollout) isDue(run mission.Report) bool {
	switch {
	case run.Status == mission.Delivered:
		return false
	case slices.ContainsFunc(run.Parked, func(p mission.ParkedUnit) bool { return p.Approved }):
		return true
	case run.Status == mission.Parked:
		return slices.ContainsFunc(run.Units, func(u mission.UnitReport) bool { return u.Status == mission.Rejected })
	case run.Status != mission.Failed && run.Status != mission.Refused, run.Origin == fault.Infra, run.Cause == fault.Budget:
		return true
	}
	// It failed by its own fault. If that was just before a kill, it was not in flight.
	return run.Ended.Before(r.state.unfinishedSince)
}

// advance runs the plan if that is due, and brings the pull request up to date. It
// returns a failure that the run's own report does not tell of.
func (r *rollout) advance(ctx context.Context, e entry, run mission.Report) (err error) {
	cfg := r.cfg.forRepo(e)
	cfg.SharedBudget = r.budget
	cfg.Resume = run.Run
	if cfg.Resume != "" {
		cfg.Base = "" // the run knows the commit, wherever the ref is now
	}
	var pulls *pullrequest.Publisher
	if r.cfg.PullRequests {
		pulls, err = pullrequest.Prepare(ctx, &cfg)
		if err != nil {
			return err
		}
	}
	if r.isDue(run) {
		isSuccessor := run.Parent != ""
		run, err = mission.Run(ctx, cfg, func(ctx context.Context, h *mission.Handle) error {
			// The run is stored by the plan's first call, so it is never there and unknown.
			if err := r.record(ctx, started{Repo: e.repo, Run: h.RunID()}); err != nil {
				return err
			}
			return r.plan(ctx, h)
		})
		switch mismatch := errors.Is(err, mission.ErrResumeMismatch); {
		case mismatch && isSuccessor: // a person has given it a plan of its own
			return nil
		case mismatch || run.Run == "":
			return err
		}
	}
	if ctx.Err() != nil || !r.lacksPullRequest(e.repo, run) {
		return nil
	}
	pull, err := pulls.Publish(ctx, run)
	if err != nil {
		return fault.Wrap(fault.Infra, fmt.Errorf("the branch %s has no pull request that is up to date: %w", run.Branch, err))
	}
	return r.record(ctx, published{Repo: e.repo, URL: pull.URL, Commit: run.Commit, Status: run.Status})
}
