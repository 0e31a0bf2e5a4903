package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/muster/muster/internal/guard"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/swarm"
)

// finding holds a change against the rules. allowed lists the paths that broke none.
func (x *execution) finding(ctx context.Context, u *Unit, from, snapshot string) (f guard.Finding, allowed []string, err error) {
	changes, err := x.cfg.Repo.Changes(ctx, from, snapshot)
	if err != nil {
		return f, nil, err
	}
	if f, err = x.rules.Check(ctx, u.Rules(), from, snapshot, changes); err != nil {
		return f, nil, err
	}
	refused := map[string]bool{}
	for _, v := range f.Violations {
		refused[v.Path] = true
	}
	for _, c := range changes {
		if !refused[c.Path] {
			allowed = append(allowed, c.Path)
		}
	}
	return f, allowed, nil
}

// Rules returns the unit as the guard sees it.
func (u *Unit) Rules() guard.Unit {
	return guard.Unit{Prompt: u.prompted(), Proofs: u.Args.Proofs, Paths: u.Args.Paths, Unprotect: u.Args.Unprotect}
}

// inspect accepts a snapshot, or sends it back without what it may not change.
func (t *attempt) inspect(ctx context.Context, snapshot string) (journal.Work, error) {
	work := t.result(snapshot)
	if !work.Changed() {
		return work, nil
	}
	f, allowed, err := t.finding(ctx, t.u, t.From, snapshot)
	if work.Tests = len(f.Tests)+len(f.Inline) > 0; err != nil || len(f.Violations) == 0 {
		return work, err
	}
	var list []string
	for _, v := range f.Violations[:min(len(f.Violations), 50)] {
		list = append(list, v.String())
	}
	redo := &swarm.Redo{Feedback: "it changed what it may not, which was undone: " + strings.Join(slices.Compact(list), "; ")}
	rest, err := t.only(ctx, work, allowed)
	if err != nil {
		return work, err
	}
	return work, t.again(ctx, carry{From: t.From, Snapshot: rest}, redo)
}

// only returns a commit with just these paths of a change.
func (e *Engine) only(ctx context.Context, work journal.Work, paths []string) (string, error) {
	tree, err := e.cfg.Repo.Pick(ctx, work.From, work.Snapshot, paths)
	if err != nil {
		return "", err
	}
	return e.commitTree(ctx, tree, work.From)
}
