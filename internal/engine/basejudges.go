package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/muster/muster/internal/judge"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/protect"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm/job/tests"
)

// proveUnderBaseJudges is the full check's answer to one unit softening a test
// for the next, or to code that makes a test vanish. It holds the code of each
// stretch of the line against that stretch's judges, by the rules for a single change.
func (e *Engine) proveUnderBaseJudges(ctx context.Context, r land.Run) (land.Verdict, error) {
	plain := r
	plain.Proof.BaseJudges = false
	stretches, err := e.stretchesFor(ctx, r)
	if err != nil {
		return land.Verdict{}, err
	}
	for _, s := range stretches {
		v, err := e.weighStretch(ctx, s, plain)
		if err != nil {
			return land.Verdict{}, err
		}
		reasons := v.Contested
		for _, name := range v.Softened {
			reasons = append(reasons, name+" still fails")
		}
		if len(reasons) > 0 {
			return land.Verdict{Clean: true, Failure: &event.Failure{
				Proof: r.Proof, Owner: r.Owner, Output: v.Output, Softened: len(v.Softened) > 0,
				Reason: "with the tests as they were before other edits in this run, " + strings.Join(first(reasons), "; "),
			}}, nil
		}
	}
	return land.Verdict{Clean: true}, nil
}

// stretchesFor returns the stretches, up to the run's commit, in which its proof
// is due. A proof that rests on its unit's tests also answers to those.
func (e *Engine) stretchesFor(ctx context.Context, r land.Run) ([]stretch, error) {
	line := e.queue.Line()
	top := len(line.Entries)
	for top > 0 && line.At(top) != r.Commit {
		top--
	}
	stretches, err := e.stretches(ctx, line, 0, top)
	if r.Owner == "" || err != nil {
		return stretches, err
	}
	landed := 1 + slices.IndexFunc(line.Entries, func(entry event.Entry) bool { return entry.Unit == r.Owner })
	stretches = slices.DeleteFunc(stretches, func(s stretch) bool { return s.end < min(landed, top) })
	if landed >= top || len(e.vettedOf(r.Owner).OwnTests) == 0 {
		return stretches, nil
	}
	own, err := e.stretches(ctx, line, landed, top)
	return append(stretches, slices.DeleteFunc(own, func(s stretch) bool { return !s.edited })...), err
}

func (e *Engine) vettedOf(unit ids.Unit) event.Vetted {
	return e.stateOf(e.missions().Unit(unit)).Vetted
}

// weighStretch says what a stretch's judges have against its code.
func (e *Engine) weighStretch(ctx context.Context, s stretch, r land.Run) (v judge.Verdict, err error) {
	if s.judges == s.code {
		return v, nil
	}
	if s.whole != "" {
		mixed, err := e.prover.observePassing(ctx, r.On(s.judges))
		if err != nil {
			return v, err
		}
		if !mixed.Passed() {
			whole, err := e.prover.observe(ctx, r.On(s.whole))
			switch {
			case err != nil:
				return v, err
			case whole.Passed() && s.unread && r.Owner == "":
				return judge.Verdict{Contested: []string{"it fails, though the unprotected ones are as edited"}, Output: mixed.Failure.Output}, nil
			case whole.Passed():
				s.judges = s.whole
			}
		}
	}
	rules := e.currentRules()
	old, err := e.mix(ctx, rules, s.code, s.judges, nil)
	if err != nil || old == s.judges && r.Owner == "" {
		return v, err
	}
	if r.Owner != "" {
		due, err := e.proofIsDue(ctx, s, r, old)
		if !due || err != nil {
			return v, err
		}
	}
	c, err := e.runThreeWays(ctx, r, nil, s.judges, old, old)
	if err != nil || r.Owner == "" && !c.Before.Passed() {
		return v, err
	}
	if c.Old.Passed() {
		return judge.WeighCode(nil, c), nil
	}
	files, err := e.cfg.Repo.Changes(ctx, s.judges, s.code)
	if err != nil {
		return v, err
	}
	found, err := rules.Check(ctx, protect.Unit{}, s.judges, s.code, files)
	if err != nil {
		return v, err
	}
	c.ReadsFiles, err = e.readsFiles(ctx, r.On(s.code))
	return judge.WeighCode(found.Judges, c), err
}

// proofIsDue reports whether a unit's proof could say more on old, which is a
// stretch's code with its judges, than it has said on that code already.
func (e *Engine) proofIsDue(ctx context.Context, s stretch, r land.Run, old ids.Commit) (bool, error) {
	vetted := e.vettedOf(r.Owner)
	// If it was green before its unit began, an earlier unit's code may be hiding a test that fails.
	if old == s.code && vetted.Evidence != event.NothingBroke {
		return false, nil
	}
	before, err := e.prover.observe(ctx, r.On(s.judges))
	if before.Passed() {
		return s.edited, err
	}
	// One that rests on its unit's tests is red without them, which says nothing unless a test is named.
	needsOwnTests := slices.Contains(vetted.OwnTests, r.Proof.Command) && len(before.Tests.With(tests.Failed)) == 0
	return before.Red() && !needsOwnTests, err
}
