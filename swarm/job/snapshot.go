package job

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/workspace"
)

// snapshotGrace is how long a snapshot may delay a job that was told to stop.
const snapshotGrace = 2 * time.Second

// withGrace returns a context that ends snapshotGrace after ctx does.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(snapshotGrace, cancel) })
	return later, func() {
		stop()
		cancel()
	}
}

func (r *run) snapshotOptions(ctx context.Context, access accessValues) workspace.SnapshotOptions {
	opts := workspace.SnapshotOptions{Message: cmp.Or(r.job.ID, "snapshot"), Exclude: access.inCheckout(), Rewritten: r.job.Kind == KindSetup}
	if !r.secrets.Empty() {
		opts.Check = func(path string, content io.Reader) error { return r.refuseSecrets(ctx, path, content) }
	}
	return opts
}

// snapshot commits the job's change. If a part of it cannot be committed, the job
// fails, and only an agent, whose work is paid for, keeps the rest.
func (r *run) snapshot(ctx context.Context, res *Result, access accessValues) error {
	opts := r.snapshotOptions(ctx, access)
	refusal := r.commit(ctx, res, opts)
	if !isRefusal(refusal) {
		return refusal
	}
	res.Failure = refusal.Error()
	res.Origin = fault.OriginOf(refusal)
	var err error
	if r.job.Agent != nil {
		opts.SkipRefused = true
		err = r.commit(ctx, res, opts)
	}
	if isRefusal(err) {
		err = nil // as when the checkout itself is gone
	}
	if res.Origin == fault.Policy {
		err = errors.Join(err, r.checkout.Discard()) // the secret must not stay on the disk
	}
	return err
}

func isRefusal(err error) bool {
	origin := fault.OriginOf(err)
	return origin == fault.Code || origin == fault.Policy
}

func (r *run) commit(ctx context.Context, res *Result, opts workspace.SnapshotOptions) (err error) {
	res.Commit, res.Tree, err = r.checkout.Snapshot(ctx, opts)
	if err == nil && r.job.Agent != nil {
		ignored, _ := r.checkout.Ignored(ctx, opts.Exclude) // a hint is not worth the work that it is about
		res.Ignored = r.redactLines(ignored)
	}
	return err
}
