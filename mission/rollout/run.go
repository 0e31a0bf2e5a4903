package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/invalid"
)

// Run runs plan on each repository, or with [Config.Resume] goes on with a stored
// rollout. plan is called for several repositories at once. One that fails stops no other.
//
// A resume leaves alone what is delivered, or waits for a person. After a kill or an
// interruption it also leaves what had failed by its own fault. After a rollout that
// ended by itself, those runs are resumed too, and get fresh attempts.
//
// The error is nil only if every repository is delivered, and is otherwise as
// from [mission.Run]. It matches [mission.ErrInvalid] only if no work was started.
// If the rollout was not stored or resumed, the report's Rollout is empty.
func Run(ctx context.Context, cfg Config, plan mission.Plan) (Report, error) {
	entries, err := cfg.entries()
	if err != nil {
		return Report{}, err
	}
	r := &rollout{cfg: cfg, plan: plan, entries: entries}
	if cfg.Resume == "" {
		err = r.confirm(ctx)
	} else {
		err = r.recall(ctx)
	}
	if err != nil {
		return Report{}, err
	}
	release, err := r.budget.Hold(ctx)
	if err != nil {
		return Report{}, err
	}
	defer release()
	before, err := r.begin(ctx)
	if err != nil {
		return Report{}, err
	}
	if cfg.Started != nil {
		cfg.Started(before)
	}
	err = r.work(ctx, before)
	if err == nil {
		err = r.record(ctx, ended{})
	}
	report, readErr := r.report(context.WithoutCancel(ctx))
	if err := errors.Join(err, readErr); err != nil {
		return report, err
	}
	return report, report.err()
}

// rollout is one process's turn at a rollout.
type rollout struct {
	*stored
	cfg     Config
	plan    mission.Plan
	entries []entry
	// telling is held while Config.Finished is called.
	telling sync.Mutex
}

// confirm checks a new rollout, has it confirmed, and names it.
func (r *rollout) confirm(ctx context.Context) error {
	p, err := preview(ctx, r.cfg, r.entries, r.plan)
	if err != nil {
		return err
	}
	if r.cfg.Confirm != nil {
		yes, err := r.cfg.Confirm(ctx, p)
		if err != nil {
			return err
		}
		if !yes {
			return mission.ErrDeclined
		}
	}
	r.stored, err = locate(r.cfg.Mission, newID())
	return err
}

// recall finds a stored rollout, if it is the one that the caller describes.
func (r *rollout) recall(ctx context.Context) (err error) {
	r.stored, err = open(ctx, r.cfg.Mission, r.cfg.Resume)
	if err != nil {
		return err
	}
	first := r.state.created
	if differ := first.differences(r.cfg.describe(r.entries)); len(differ) > 0 {
		return invalid.Errorf("%w: %s was started with something else for %s; restore that, or start a new rollout", mission.ErrResumeMismatch, r.id, strings.Join(differ, ", "))
	}
	if len(r.entries) == 0 {
		if first.HadCredentials {
			return invalid.Errorf("the list of %s had credentials, which are not stored: give the list again", r.id)
		}
		for _, repo := range first.Repos {
			r.entries = append(r.entries, entry{repo: repo, address: repo})
		}
	}
	r.cfg.Mission.Base = first.Base
	r.cfg.Mission.Owner = first.Owner
	r.cfg.Parallel = cmp.Or(r.cfg.Parallel, r.state.opened.Parallel)
	r.cfg.PullRequests = r.cfg.PullRequests || r.state.opened.PullRequests
	return nil
}

// begin stores the start or the resume, and returns how the rollout stands. The caller holds the budget.
func (r *rollout) begin(ctx context.Context) (Report, error) {
	// The limit comes first, or a kill could leave a rollout with the default one.
	_, err := r.budget.SetLimit(ctx, r.cfg.Mission.Budget)
	if err != nil {
		return Report{}, err
	}
	if r.cfg.Resume == "" {
		err = r.record(ctx, r.cfg.describe(r.entries))
	} else {
		err = r.load(ctx) // another process may have added to it before this one had the lease
	}
	if err != nil {
		return Report{}, err
	}
	if err := r.record(ctx, opened{Parallel: cmp.Or(r.cfg.Parallel, defaultParallel), PullRequests: r.cfg.PullRequests}); err != nil {
		return Report{}, err
	}
	return r.report(ctx)
}

// work gives each repository its turn. Its error is ctx's, or the ledger's.
func (r *rollout) work(ctx context.Context, before Report) error {
	// Runs that were cut short go first: money has gone into them, and what their jobs
	// on a fleet were granted counts as spent until they take it over.
	wasCutShort := map[string]bool{}
	for _, row := range before.Repos {
		wasCutShort[row.Repo] = row.Status == mission.Interrupted
	}
	first := slices.DeleteFunc(slices.Clone(r.entries), func(e entry) bool { return !wasCutShort[e.repo] })
	rest := slices.DeleteFunc(slices.Clone(r.entries), func(e entry) bool { return wasCutShort[e.repo] })

	var group errgroup.Group
	group.SetLimit(r.state.opened.Parallel)
	for _, e := range slices.Concat(first, rest) {
		group.Go(func() error { return r.turn(ctx, e) })
	}
	err := group.Wait()
	return cmp.Or(ctx.Err(), err)
}
