package engine

import (
	"context"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/muster/muster/internal/judge"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// maxObserved bounds the runs whose results for each test are kept.
const maxObserved = 512

// observed holds the latest clean run of proofs on trees, so that judging a
// change repeats none that landing, the baseline or its agent's check has made.
type observed struct {
	running singleflight.Group

	mu    sync.Mutex
	runs  map[proofOnTree]judge.Run
	order []proofOnTree // oldest first
}

type proofOnTree struct {
	proof event.Proof
	tree  ids.Tree
}

func (o *observed) get(key proofOnTree) (judge.Run, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	run, ok := o.runs[key]
	return run, ok
}

func (o *observed) put(key proofOnTree, run judge.Run) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.runs == nil {
		o.runs = map[proofOnTree]judge.Run{}
	}
	if _, known := o.runs[key]; !known {
		o.order = append(o.order, key)
	}
	o.runs[key] = run
	if len(o.order) > maxObserved {
		delete(o.runs, o.order[0])
		o.order = o.order[1:]
	}
}

func (p *prover) keyOf(ctx context.Context, r land.Run) (proofOnTree, error) {
	tree, err := p.jobs.site.Repo.Tree(ctx, r.Commit)
	return proofOnTree{r.Proof, tree}, err
}

// observe returns a clean run of a proof on a commit's tree: the latest, or else a
// new one, which all who ask at once share.
func (p *prover) observe(ctx context.Context, r land.Run) (judge.Run, error) {
	key, err := p.keyOf(ctx, r)
	if err != nil {
		return judge.Run{}, err
	}
	for {
		own := false
		run, err, _ := p.observed.running.Do(string(key.tree)+r.Proof.Setting+r.Proof.Command, func() (any, error) {
			own = true
			if run, ok := p.observed.get(key); ok {
				return run, nil
			}
			return p.runClean(ctx, r)
		})
		// Another caller's error may only be that it was cancelled.
		if err == nil || own {
			return run.(judge.Run), err
		}
	}
}

// observeAll makes the runs together, for those who will ask for them one by one.
func (p *prover) observeAll(ctx context.Context, runs []land.Run) error {
	group, ctx := p.groupFor(ctx, runs...)
	for _, r := range runs {
		group.Go(func() error {
			_, err := p.observe(ctx, r)
			return err
		})
	}
	return group.Wait()
}

// observePassing is observe for a run that is expected to pass. A failure stands
// only if a new run fails too.
func (p *prover) observePassing(ctx context.Context, r land.Run) (judge.Run, error) {
	run, err := p.observe(ctx, r)
	if err != nil || !run.Red() {
		return run, err
	}
	return p.runClean(ctx, r)
}

// runClean runs a proof once, cleanly, whatever is remembered of it.
func (p *prover) runClean(ctx context.Context, r land.Run) (judge.Run, error) {
	r.Clean = true
	run, _, err := p.runProof(ctx, r)
	return run, err
}
