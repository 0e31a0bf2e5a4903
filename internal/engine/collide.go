package engine

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/land"
)

// mayCollide reports whether one of the runs can reach what another can, such as a
// port or a database. Beside a run on another tree, it could fail for nothing, or
// pass on that tree's code.
func (p *prover) mayCollide(runs ...land.Run) bool {
	return p.jobs.site.Unconfined || slices.ContainsFunc(runs, func(r land.Run) bool {
		return p.missions().Setting(r.Proof).Access.Network
	})
}

// groupFor returns a group that makes the runs at once, or in turn if they may collide.
func (p *prover) groupFor(ctx context.Context, runs ...land.Run) (*errgroup.Group, context.Context) {
	group, ctx := errgroup.WithContext(ctx)
	if p.mayCollide(runs...) {
		group.SetLimit(1)
	}
	return group, ctx
}
