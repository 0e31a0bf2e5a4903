package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/internal/judge"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/internal/protect"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

const (
	// maxViolations is how many forbidden changes an agent is told of.
	maxViolations = 50
	// maxSetupRounds bounds a setup in which one rewrite leads to another.
	maxSetupRounds = 5
)

// accept readies a worker's change for its proofs, or sends it back.
func (w *worker) accept(ctx context.Context, change event.Change) (event.Change, error) {
	// What has had its effect is recorded before setup runs on it, or a key waits for a person.
	isSlow := len(w.x.mission.Setup.Commands) > 0 || w.x.engine.cfg.Repo.Store.Signing() != ""
	if w.unit.IsEffect() && !change.Reused && !change.Empty() && isSlow {
		if err := w.recordWorked(ctx, event.Worked{Change: change}); err != nil {
			return change, err
		}
	}
	change, refused, err := w.screen(ctx, change)
	if refused != nil {
		return w.setback(ctx, *refused)
	}
	return change, err
}

func (w *worker) recordWorked(ctx context.Context, worked event.Worked) error {
	if err := w.x.engine.keep(ctx, worked.Snapshot); err != nil {
		return err
	}
	return w.x.engine.record(ctx, worked)
}

// screen holds a change against the rules, and adds to it the tracked files that
// setup rewrites because of it. It returns an outcome if the change cannot stand.
func (w *worker) screen(ctx context.Context, own event.Change) (event.Change, *attempt.Outcome, error) {
	own, refused, err := w.holdToRules(ctx, own)
	if refused != nil || err != nil || own.Empty() {
		return own, refused, err
	}
	whole, refused, err := w.joinRewrites(ctx, own)
	if refused != nil || err != nil || whole.Snapshot == own.Snapshot {
		return whole, refused, err
	}
	if whole.Empty() && w.unit.IsPrompt() {
		return own, &attempt.Outcome{Kind: attempt.NothingChanged, Change: own, Feedback: "setup undoes all of its change, as it writes " +
			strings.Join(whole.Joined, ", ") + ": change what those are made from"}, nil
	}
	found, _, err := w.x.inspect(ctx, w.unit, whole)
	if len(found.Violations) > 0 {
		return own, forbidden(own, "with its change, setup changes what the unit may not: ", found), nil
	}
	return whole, nil, err
}

// holdToRules is the part of screen that runs nothing.
func (w *worker) holdToRules(ctx context.Context, own event.Change) (event.Change, *attempt.Outcome, error) {
	if own.Empty() {
		return own, nil, nil
	}
	marked, err := w.markersLeft(ctx, own)
	if marked != nil || err != nil {
		return own, marked, err
	}
	found, allowed, err := w.x.inspect(ctx, w.unit, own)
	if err != nil {
		return own, nil, err
	}
	if len(found.Violations) > 0 {
		tree, err := w.x.engine.cfg.Repo.Pick(ctx, own.From, own.Snapshot, allowed)
		if err != nil {
			return own, nil, err
		}
		rest, err := w.changeTo(ctx, tree, own.Message)
		if err != nil {
			return own, nil, err
		}
		return own, forbidden(rest, "it changed what it may not, which was undone: ", found), nil
	}
	if !own.ByHand {
		own.Accepted = len(found.Judges) > 0 && !w.unit.IsPrompt() // the plan's own command may change any test
	}
	own.Unprotected = slices.ContainsFunc(found.Judges, func(e protect.Edit) bool { return e.Unprotected })
	own.EditsJudges = slices.ContainsFunc(found.Judges, func(e protect.Edit) bool { return !e.Unprotected && !judge.OnlyAdds(e) })
	return own, nil, nil
}

func forbidden(kept event.Change, opening string, found protect.Finding) *attempt.Outcome {
	var list []string
	for _, v := range found.Violations[:min(len(found.Violations), maxViolations)] {
		list = append(list, v.String())
	}
	return &attempt.Outcome{Kind: attempt.Forbidden, Change: kept, Feedback: opening + strings.Join(slices.Compact(list), "; ")}
}

// inspect holds a change against the rules. allowed lists the paths that broke none.
func (x *execution) inspect(ctx context.Context, u *spec.Unit, c event.Change) (found protect.Finding, allowed []string, err error) {
	if !x.hasPrompts && len(u.Paths)+len(x.mission.Protect) == 0 {
		return found, nil, nil
	}
	files, err := x.engine.cfg.Repo.Changes(ctx, c.From, c.Snapshot)
	if err != nil {
		return found, nil, err
	}
	var byWorker, bySetup []objects.Change
	for _, file := range files {
		allowed = append(allowed, file.Path)
		if slices.Contains(c.Joined, file.Path) {
			bySetup = append(bySetup, file)
		} else {
			byWorker = append(byWorker, file)
		}
	}
	rules := rulesOf(u)
	found, err = x.rules.Check(ctx, rules, c.From, c.Snapshot, byWorker)
	if err == nil && len(bySetup) > 0 {
		// The unit's paths bound what its worker writes, not what follows from that.
		rules.Paths = nil
		var more protect.Finding
		more, err = x.rules.Check(ctx, rules, c.From, c.Snapshot, bySetup)
		found.Violations = append(found.Violations, more.Violations...)
		found.Judges = append(found.Judges, more.Judges...)
		found.Sensing = append(found.Sensing, more.Sensing...)
	}
	var refused []string
	for _, v := range found.Violations {
		refused = append(refused, v.Path)
	}
	return found, without(allowed, refused), err
}

// rulesOf returns the unit as the rules for protected files see it.
func rulesOf(u *spec.Unit) protect.Unit {
	return protect.Unit{Prompt: u.IsPrompt(), Proofs: u.ProofReadings(), Paths: u.Paths, Unprotect: u.Unprotect}
}

// joinRewrites runs setup on the change, and adds the tracked files that it
// newly rewrites. Advice will do at first, as the full check looks again and can
// send the unit back for a clean run. An effect cannot go back, so it gets one now.
func (w *worker) joinRewrites(ctx context.Context, change event.Change) (event.Change, *attempt.Outcome, error) {
	if len(w.x.mission.Setup.Commands) == 0 {
		return change, nil, nil
	}
	e := w.x.engine
	run := land.Run{Proof: w.unit.Proof(""), Owner: w.unit.ID, Clean: w.plan.Kept.RunSetup || w.unit.IsEffect()}
	var joined []string
	for range maxSetupRounds {
		run.Commit = change.Snapshot
		result, err := e.prover.runJob(ctx, run)
		if err != nil {
			return change, nil, err
		}
		rewritten, err := e.prover.newRewrites(ctx, run.Proof, result.Rewritten)
		if err != nil {
			return change, nil, err
		}
		rewritten = without(rewritten, e.restless())
		fresh := without(rewritten, joined)
		change.Restless = spec.Union(change.Restless, without(rewritten, fresh))
		// A snapshot that was refused matters only if something of it is wanted.
		if result.SetupFailed || result.Failure != "" && len(fresh) > 0 {
			feedback := "with its change, " + result.Failure + "\n" + result.Output
			return change, &attempt.Outcome{Kind: attempt.ProofFailed, Change: change, Feedback: feedback, Origin: result.Origin}, nil
		}
		if len(fresh) == 0 {
			break
		}
		touched, err := e.cfg.Repo.Changes(ctx, change.From, change.Snapshot)
		if err != nil {
			return change, nil, err
		}
		for _, path := range fresh {
			if !slices.ContainsFunc(touched, func(file objects.Change) bool { return file.Path == path }) {
				change.Generated = spec.Union(change.Generated, []string{path})
			}
		}
		tree, err := e.cfg.Repo.Pick(ctx, change.Snapshot, ids.Commit(result.Commit), fresh)
		if err != nil {
			return change, nil, err
		}
		wider, err := w.changeTo(ctx, tree, change.Message)
		if err != nil {
			return change, nil, err
		}
		joined = append(joined, fresh...)
		change.Snapshot = wider.Snapshot
		change.Joined = spec.Union(change.Joined, fresh)
		run.Clean = true
	}
	return change, nil, nil
}
