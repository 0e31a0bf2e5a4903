package mission

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/cache"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/workspace"
)

// GC frees what has not been used for olderThan: checkouts, build caches,
// cached patches, and the logs, commits and remote refs of runs that were
// delivered in full. It keeps every ledger, and all that a live or resumable
// run needs. It works on the whole state dir, whoever Owner is, and goes on
// past an error.
func (r *Runs) GC(ctx context.Context, olderThan time.Duration) (freed int64, err error) {
	all := &Runs{r.cfg}
	all.cfg.Owner = ""
	reports, err := all.List(ctx)
	if err != nil {
		return 0, err
	}
	byID := map[string]Report{}
	for _, report := range reports {
		byID[report.Run] = report
	}
	var errs []error
	add := func(n int64, err error) {
		freed += n
		errs = append(errs, err)
	}
	// A run that is not listed may be starting, or be in another ledger.
	done := map[string]bool{}
	for _, report := range reports {
		last := report
		for last.Successor != "" {
			last = byID[last.Successor]
		}
		done[report.Run] = last.Status == Delivered && time.Since(last.Ended) >= olderThan
		if done[report.Run] {
			add(r.cfg.layout().Run(report.Run).RemoveLogs())
		}
		if report.Status == Delivered && len(report.Warnings) > 0 {
			add(0, all.unshare(ctx, report.Run))
		}
	}
	add(workspace.GC(ctx, r.cfg.layout().Workspaces(), workspace.GCOptions{MaxAge: olderThan, Needed: func(run string) bool { return !done[run] }}))
	add(job.GC(ctx, r.cfg.layout().Jobs(), olderThan))
	if r.cfg.BuildCacheDir != "" {
		add(job.GC(ctx, r.cfg.BuildCacheDir, olderThan))
	}
	if patches, ok := r.cfg.Cache.(*cache.DirStore); ok {
		add(patches.Trim(ctx, olderThan))
	}
	return freed, errors.Join(errs...)
}

// prune keeps disk use bounded for those who never call GC. A run has ended,
// so the oldest may lose their logs and, if delivered, their claim on commits.
// Its cost does not depend on how many runs are stored.
func (r *Runs) prune(ctx context.Context, ended string) error {
	all := &Runs{r.cfg}
	layout := r.cfg.layout()
	all.cfg.Owner = ""
	// An interrupted run counts too, but no run waits long for a rival.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	old, err := layout.Ended(ctx, ended)
	for _, run := range old {
		// One that is in another ledger, or is damaged, only loses its logs.
		report, _ := all.summary(ctx, run)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		switch status := report.Status; {
		case status == Running, status == Parked, status == Pending: // it is noted again when it next ends
		case status == Delivered && report.Successor == "":
			meta, metaErr := all.meta(ctx, run)
			err = errors.Join(err, metaErr)
			for _, run := range append(meta.Ancestors, run) {
				_, logsErr := layout.Run(run).RemoveLogs()
				err = errors.Join(err, logsErr, workspace.Forget(layout.Workspaces(), run))
			}
		default:
			_, logsErr := layout.Run(run).RemoveLogs()
			err = errors.Join(err, logsErr)
		}
	}
	return err
}

// unshare removes the remote refs that a delivered run could not remove itself.
func (r *Runs) unshare(ctx context.Context, run string) error {
	state, err := journal.Load(ctx, r.cfg.Ledger, run, nil)
	if err != nil || !state.Opened.Shares {
		return err
	}
	ws, err := r.cfg.workspace(ctx, state.Created.Repo, state.Created.Owner)
	if err != nil {
		return err
	}
	defer ws.Close()
	return unshare(ctx, ws, state.Created)
}
