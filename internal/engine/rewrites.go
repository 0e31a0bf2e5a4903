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
	before map[proofOnCommit][]string
}

type proofOnCommit struct {
	proof  event.Proof
	commit ids.Commit
}

// newRewrites returns those of the paths that the setup leaves alone on the last
// checked commit.
func (p *prover) newRewrites(ctx context.Context, setup event.Proof, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	key := proofOnCommit{setup, p.jobs.knownGood()}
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
		r.before = map[proofOnCommit][]string{}
	}
	r.before[key] = usual
	return without(paths, usual), nil
}

// restless returns the files that setup changes every time, as with a timestamp,
// because of a change that has landed since the last full check.
func (e *Engine) restless() []string {
	line := e.queue.Line()
	var paths []string
	for _, entry := range line.Entries[line.Floor:] {
		paths = append(paths, entry.Restless...)
	}
	return paths
}

// without returns the paths that are in none of the lists.
func without(paths []string, lists ...[]string) []string {
	drop := map[string]bool{}
	for _, path := range slices.Concat(lists...) {
		drop[path] = true
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return drop[path] })
}
