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

// observed holds the latest clean run of proofs on commits, so that judging a
// change repeats none that landing or the baseline has made.
type observed struct {
	running singleflight.Group

	mu    sync.Mutex
	runs  map[proofOnCommit]judge.Run
	order []proofOnCommit // oldest first
}

type proofOnCommit struct {
	proof  event.Proof
	commit ids.Commit
}

func (o *observed) get(key proofOnCommit) (judge.Run, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	run, ok := o.runs[key]
	return run, ok
}

func (o *observed) put(key proofOnCommit, run judge.Run) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.runs == nil {
		o.runs = map[proofOnCommit]judge.Run{}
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

// observe returns a clean run of a proof on a commit: the latest, or else a new
// one, which all who ask at once share.
func (p *prover) observe(ctx context.Context, r land.Run) (judge.Run, error) {
	key := proofOnCommit{r.Proof, r.Commit}
	for {
		if run, ok := p.observed.get(key); ok {
			return run, nil
		}
		own := false
		run, err, _ := p.observed.running.Do(string(r.Commit)+r.Proof.Setting+r.Proof.Command, func() (any, error) {
			own = true
			return p.runClean(ctx, r)
		})
		// Another caller's error may only be that it was cancelled.
		if err == nil || own {
			return run.(judge.Run), err
		}
	}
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
