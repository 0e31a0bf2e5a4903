package mission

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/workspace"
)

// Snapshot says what the commit of a working tree holds; see [Config.Uncommitted].
type Snapshot = workspace.Snapshot

// checkSnapshot refuses a mission that hands over, as a secret, a file which the
// snapshot would put on the branch and before every agent.
func (d *draft) checkSnapshot(ctx context.Context, opts Options) error {
	if d.created.SnapshotOf == "" {
		return nil
	}
	taken, err := d.site.repo.Changes(ctx, d.created.SnapshotOf, d.created.Base)
	if err != nil {
		return err
	}
	c := &compiler{}
	check := func(p place, field string, a Access) {
		for _, file := range a.Files {
			holds := func(c objects.Change) bool {
				return c.NewMode != "" && strings.HasPrefix(c.Path+"/", path.Clean(file)+"/")
			}
			if slices.ContainsFunc(taken, holds) {
				p.fail(field+".files", "%q is handed over as a secret, and would be committed with the uncommitted changes: have git ignore it", file)
			}
		}
	}
	check(place{c: c}, "setup_access", opts.SetupAccess)
	check(place{c: c}, "proof_access", opts.ProofAccess)
	for i, u := range opts.Units {
		check(place{c, "units", i, u.ID}, "access", u.Access)
	}
	return c.err()
}

// droppedSnapshot warns of an amendment that leaves the amended run's snapshot behind,
// whose changes may by now be nowhere else.
func (d *draft) droppedSnapshot() []string {
	if len(d.amended) == 0 {
		return nil
	}
	old := d.amended[0].state.Created
	if old.SnapshotOf == "" || old.Base == d.created.Base {
		return nil
	}
	return []string{fmt.Sprintf("the uncommitted changes that run %s started from leave the branch, unless the new base has them. "+
		"To keep them: git branch NAME %s", old.Run, old.Base.Short())}
}
