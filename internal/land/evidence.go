package land

import (
	"context"
	"sync"

	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// Run is one run of a proof on a commit.
type Run struct {
	Proof event.Proof
	// Owner is the unit whose proof it is; a guard has none.
	Owner  ids.Unit
	Commit ids.Commit
	// Clean asks for a clean verdict. Without it, advice will do.
	Clean bool
	// Without says, for the log, that the commit lacks the change that is being judged.
	Without bool
}

// Before returns the same run on the commit that a change started from.
func (r Run) Before(commit ids.Commit) Run {
	r.Without = true
	return r.On(commit)
}

// On returns the same run on another commit.
func (r Run) On(commit ids.Commit) Run {
	r.Commit = commit
	return r
}

// Verdict is how a [Run] ended.
type Verdict struct {
	// Failure is nil if it passed.
	Failure *event.Failure
	// Clean may be set even if it was not asked for.
	Clean bool
}

// onCommit and onTree are the keys of a clean pass and of advice. A clean pass
// is for one commit, since setup and proofs can read the history too.
type (
	onCommit struct {
		proof  event.Proof
		commit ids.Commit
	}
	onTree struct {
		proof event.Proof
		tree  ids.Tree
	}
)

// passes remembers what has passed in this process. A failure is never
// remembered as a verdict, as its reason may lie outside the tree.
type passes struct {
	mu     sync.Mutex
	clean  map[onCommit]bool
	advice map[onTree]bool
	// failedProbes are the clean failures that probes have met.
	failedProbes map[onCommit]*event.Failure
	// misled are the proofs for which advice has been wrong, and is not asked again.
	misled map[event.Proof]bool
}

func newPasses() *passes {
	return &passes{clean: map[onCommit]bool{}, advice: map[onTree]bool{}, failedProbes: map[onCommit]*event.Failure{}, misled: map[event.Proof]bool{}}
}

func (p *passes) add(proof event.Proof, commit ids.Commit, tree ids.Tree, clean bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.advice[onTree{proof, tree}] = true
	if clean {
		p.clean[onCommit{proof, commit}] = true
	}
}

func (p *passes) hasClean(proof event.Proof, commit ids.Commit) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := onCommit{proof, commit}
	return p.clean[key] && p.failedProbes[key] == nil
}

func (p *passes) addFailedProbe(commit ids.Commit, failure *event.Failure) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failedProbes[onCommit{failure.Proof, commit}] = failure
}

// failedProbe returns a probe's failure on a commit on which the proof has also passed.
func (p *passes) failedProbe(proof event.Proof, commit ids.Commit) *event.Failure {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := onCommit{proof, commit}
	if !p.clean[key] {
		return nil
	}
	return p.failedProbes[key]
}

func (p *passes) hasAdvice(proof event.Proof, tree ids.Tree) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.advice[onTree{proof, tree}]
}

func (p *passes) distrustAdvice(proof event.Proof) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.misled[proof] = true
}

func (p *passes) trustsAdvice(proof event.Proof) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.misled[proof]
}

// evidence counts the clean runs of one landing or check, failures too, so that
// its steps never repeat a run that has been seen often enough.
type evidence struct {
	queue *Queue

	mu      sync.Mutex
	tallies map[onCommit]*tally
}

// tally is for one goroutine at a time: those that run at once have different proofs.
type tally struct {
	passes, failures int
	last             *event.Failure
}

func (t *tally) runs() int { return t.passes + t.failures }

func (q *Queue) newEvidence() *evidence { return &evidence{queue: q, tallies: map[onCommit]*tally{}} }

func (e *evidence) tally(d due, commit ids.Commit) *tally {
	e.mu.Lock()
	defer e.mu.Unlock()
	key := onCommit{d.proof, commit}
	if e.tallies[key] == nil {
		e.tallies[key] = &tally{}
	}
	return e.tallies[key]
}

// run runs d once, and notes the verdict.
func (e *evidence) run(ctx context.Context, d due, commit ids.Commit, clean bool) (Verdict, error) {
	q := e.queue
	tree, err := q.cfg.Git.Tree(ctx, commit)
	if err != nil {
		return Verdict{}, err
	}
	v, err := q.cfg.Prove(ctx, Run{Proof: d.proof, Owner: d.owner, Commit: commit, Clean: clean})
	if err != nil {
		return Verdict{}, err
	}
	v.Clean = v.Clean || clean
	if v.Failure == nil {
		q.passes.add(d.proof, commit, tree, v.Clean)
	}
	switch t := e.tally(d, commit); {
	case !v.Clean:
	case v.Failure == nil:
		t.passes++
	default:
		t.failures++
		t.last = v.Failure
	}
	return v, nil
}

// runWhile runs d cleanly for as long as more says so.
func (e *evidence) runWhile(ctx context.Context, d due, commit ids.Commit, more func(*tally) bool) (*tally, error) {
	t := e.tally(d, commit)
	for more(t) {
		if _, err := e.run(ctx, d, commit, true); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// untilPass runs d cleanly until it has passed, or has failed that many times.
func (e *evidence) untilPass(ctx context.Context, d due, commit ids.Commit, failures int) (*tally, error) {
	return e.runWhile(ctx, d, commit, func(t *tally) bool { return t.passes == 0 && t.failures < failures })
}

// firstLook returns the failure of one clean run of d, or nil if d passes or is
// remembered to. Unless clean is set, advice may say that it passes.
func (e *evidence) firstLook(ctx context.Context, d due, commit ids.Commit, clean bool) (*event.Failure, error) {
	known := e.queue.passes
	if known.hasClean(d.proof, commit) {
		return nil, nil
	}
	advised := false
	if !clean && known.trustsAdvice(d.proof) && e.tally(d, commit).runs() == 0 {
		tree, err := e.queue.cfg.Git.Tree(ctx, commit)
		if err != nil || known.hasAdvice(d.proof, tree) {
			return nil, err
		}
		v, err := e.run(ctx, d, commit, false)
		if err != nil || v.Failure == nil {
			return nil, err
		}
		advised = !v.Clean
	}
	t, err := e.untilPass(ctx, d, commit, 1)
	if err != nil {
		return nil, err
	}
	if t.passes == 0 {
		return t.last, nil
	}
	if advised {
		known.distrustAdvice(d.proof)
	}
	return nil, nil
}
