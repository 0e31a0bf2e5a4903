package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// rewrites knows which tracked files a setup changes through no unit's doing.
// Any other that it changes, such as a lockfile after a manifest was edited,
// belongs in the commit: proofs would otherwise pass on a tree that nobody has.
type rewrites struct {
	mu sync.Mutex
	// before holds what each setup rewrites on a checked commit.
	before map[setupOnCommit][]string
	// restless are the files that setup changes every time, as with a timestamp.
	restless []string
}

type setupOnCommit struct {
	setup  event.Proof
	commit ids.Commit
}

// newRewrites returns those of the paths that the setup leaves alone on the last
// checked commit.
func (p *prover) newRewrites(ctx context.Context, setup event.Proof, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	key := setupOnCommit{setup, p.jobs.knownGood()}
	r := &p.rewrites
	r.mu.Lock()
	usual, known := r.before[key]
	r.mu.Unlock()
	if !known {
		result, err := p.runJob(ctx, land.Run{Proof: setup, Commit: key.commit, Clean: true})
		if err != nil {
			return nil, err
		}
		usual = result.Rewritten
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.before == nil {
		r.before = map[setupOnCommit][]string{}
	}
	r.before[key] = usual
	return without(paths, usual, r.restless), nil
}

func (r *rewrites) addRestless(paths []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.restless = append(r.restless, paths...)
}

// without returns the paths that are in none of the lists.
func without(paths []string, lists ...[]string) []string {
	drop := map[string]bool{}
	for _, path := range slices.Concat(lists...) {
		drop[path] = true
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return drop[path] })
}
