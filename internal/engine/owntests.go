package engine

import (
	"context"

	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
)

// vetTests looks at the tests that a prompt unit wrote. They must not pass its
// proofs without the rest of its change; and the proofs that fail without them
// are recorded, as they rest on the unit's own word.
func (x *execution) vetTests(ctx context.Context, u *spec.Unit, change event.Change) error {
	if !change.Tests || !u.IsPrompt() {
		return nil
	}
	found, paths, err := x.inspect(ctx, u, change)
	if err != nil {
		return err
	}
	if len(found.Inline) > 0 {
		// Tests in the same file as the code cannot be run apart from it.
		return x.engine.record(ctx, event.Vetted{Unit: u.ID, OwnTests: u.Proofs})
	}
	if found.Other && u.AlreadyPassing != spec.RunAnyway {
		failing, err := x.failingWithOnly(ctx, u, change, found.Tests, 1)
		if err != nil {
			return err
		}
		if len(failing) == 0 {
			return x.redo(u, attempt.Outcome{Kind: attempt.ProofFailed, Change: change, Feedback: "its proofs pass with only its new tests, " +
				"and none of the rest of its change: the tests must fail without the work"})
		}
	}
	failing, err := x.failingWithOnly(ctx, u, change, without(paths, found.Tests), len(u.Proofs))
	if err != nil {
		return err
	}
	return x.engine.record(ctx, event.Vetted{Unit: u.ID, OwnTests: failing})
}

// failingWithOnly returns up to limit of the unit's proofs that fail, cleanly, on
// a commit with just these paths of its change.
func (x *execution) failingWithOnly(ctx context.Context, u *spec.Unit, change event.Change, paths []string, limit int) ([]string, error) {
	e := x.engine
	tree, err := e.cfg.Repo.Pick(ctx, change.From, change.Snapshot, paths)
	if err != nil {
		return nil, err
	}
	commit, err := e.commits.of(ctx, u, tree, change.From)
	if err != nil {
		return nil, err
	}
	var failing []string
	for _, command := range u.Proofs {
		failure, err := e.queue.Prove(ctx, land.Run{Proof: u.Proof(command), Owner: u.ID, Commit: commit, Clean: true})
		if err != nil {
			return nil, err
		}
		if failure != nil {
			failing = append(failing, command)
		}
		if len(failing) == limit {
			break
		}
	}
	return failing, nil
}
