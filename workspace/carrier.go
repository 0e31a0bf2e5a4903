package workspace

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/internal/odb"
)

// A carrier is a ref that holds any number of shared commits on the remote. Git
// lists all refs at each push, so one for each commit would slow every later push.
// Its tip is a commit whose parents are the tip before and the commits to share.
// Only one push at a time moves it, so pushes never contend for a ref.
type carrier struct {
	name string
	tip  odb.ID // what the remote is known to have there
}

// maxCarried keeps a carrier's commits small.
const maxCarried = 100

// carriers holds those of a workspace that no push is using.
type carriers struct {
	mu sync.Mutex
	// idle is by run. To forget one costs a ref.
	idle odb.Cache[string, []carrier]
}

// take returns a carrier for the caller alone. first says that the run has shared nothing from here.
func (all *carriers) take(run string) (c carrier, first bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	idle, known := all.idle.Get(run)
	if len(idle) == 0 {
		return carrier{name: "carrier-" + strings.ToLower(rand.Text())}, !known
	}
	all.idle.Put(run, idle[1:], 1)
	return idle[0], false
}

func (all *carriers) put(run string, c carrier) {
	all.mu.Lock()
	defer all.mu.Unlock()
	idle, _ := all.idle.Get(run)
	all.idle.Put(run, append(idle, c), 1)
}

// carry returns a commit that has tip, if there is one, and commits as its ancestors.
func (w *Workspace) carry(ctx context.Context, tip odb.ID, commits []string) (odb.ID, error) {
	for chunk := range slices.Chunk(commits, maxCarried) {
		parents := []odb.ID{tip}
		for _, commit := range chunk {
			id, err := w.db.Parse(commit)
			if err != nil {
				return "", err
			}
			parents = append(parents, id)
		}
		// With this tree, the commit is all that the push has to add.
		tree, err := w.db.TreeOf(ctx, parents[1])
		if err != nil {
			return "", err
		}
		tip, err = w.db.WriteMerge(tree, parents, objects.Of(w).Ident(), "Carry a run's commits between machines")
		if err != nil {
			return "", err
		}
	}
	return tip, nil
}
