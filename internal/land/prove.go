package land

import (
	"context"

	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// Prove returns a clean failure of a proof on a commit, or nil if it passes
// there or is remembered to.
func (q *Queue) Prove(ctx context.Context, r Run) (*event.Failure, error) {
	return q.newEvidence().firstLook(ctx, due{proof: r.Proof, owner: r.Owner}, r.Commit, r.Clean)
}

// Probe is Prove for a run whose failure decides nothing, as in an agent's own check.
// A failure counts toward flakiness, should the proof later pass on that commit.
func (q *Queue) Probe(ctx context.Context, r Run) (*event.Failure, error) {
	failure, err := q.Prove(ctx, r)
	if failure != nil {
		q.passes.addFailedProbe(r.Commit, failure)
	}
	return failure, err
}

// FirstFailure returns the first of the proofs that fails twice on the commit, cleanly,
// or nil. Of each run it takes the proof and the owner.
func (q *Queue) FirstFailure(ctx context.Context, proofs []Run, commit ids.Commit) (*event.Failure, error) {
	var all dueList
	for _, r := range proofs {
		all.add(due{proof: r.Proof, owner: r.Owner})
	}
	b, err := q.newEvidence().findBreach(ctx, span{base: commit}, all.list, true)
	if b == nil || err != nil {
		return nil, err
	}
	return b.failure, nil
}

// HasPassed reports whether a proof is remembered to pass on a commit's tree, if only as advice.
func (q *Queue) HasPassed(ctx context.Context, r Run) bool {
	tree, err := q.cfg.Git.Tree(ctx, r.Commit)
	return err == nil && q.passes.hasAdvice(r.Proof, tree)
}
