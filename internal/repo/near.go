package repo

import (
	"context"

	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/mission/ids"
)

// Near is [objects.Store.Near]. A simulated repository has no folders to tell of.
func (r Repo) Near(ctx context.Context, commit ids.Commit, globs []string, task string) (string, error) {
	store, ok := r.Objects.(*objects.Store)
	if !ok {
		return "", nil
	}
	return store.Near(ctx, commit, globs, task)
}
