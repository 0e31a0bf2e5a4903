package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/muster/muster/internal/judge"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// standard is the judges that a commit of the line answers to.
type standard struct {
	// judges is the mission's base, or the commit of the last accepted change. If
	// mixed is set, it also has the edits that `unprotect` has allowed since.
	judges ids.Commit
	mixed  bool
	// earlier is the commit before the change that set this standard, unless a
	// full check has covered that.
	earlier ids.Commit
}

func (e *Engine) standardFor(ctx context.Context, m *spec.Mission, commit ids.Commit) (s standard, err error) {
	line := e.queue.Line()
	s.judges = line.Base
	if commit == line.Base {
		return s, nil
	}
	for i, entry := range line.Entries {
		switch {
		case entry.Unit.Mission() != m.ID:
			s = standard{judges: entry.Commit}
		case entry.Accepted:
			s = standard{judges: entry.Commit}
			if i >= line.Floor {
				s.earlier = line.At(i)
			}
		case entry.Unprotected:
			s.judges, err = e.mix(ctx, e.currentRules(), entry.Commit, s.judges, m.Unit(entry.Unit).Unprotect)
			if err != nil {
				return s, err
			}
			s.mixed = true
			if i >= line.Floor {
				s.earlier = line.At(i)
			}
		}
		if entry.Commit == commit || entry.Snapshot == commit && !entry.Empty() {
			break
		}
	}
	return s, nil
}

// proveUnderBaseJudges is the full check's answer to one unit softening a test
// for the next, or to code that makes a test vanish. It holds a commit's code
// against the judges that were last accepted, by the rules for a single change.
func (e *Engine) proveUnderBaseJudges(ctx context.Context, r land.Run) (land.Verdict, error) {
	missions := e.missions()
	plain := r
	plain.Proof.BaseJudges = false
	// To accept one change must not excuse those before it, so each stretch of
	// the line between two that were accepted is held against its own judges.
	for commit := r.Commit; commit != ""; {
		s, err := e.standardFor(ctx, missions[len(missions)-1], commit)
		if err != nil {
			return land.Verdict{}, err
		}
		reason, output, err := e.breachOf(ctx, s, plain, commit)
		if err != nil {
			return land.Verdict{}, err
		}
		if reason != "" {
			return land.Verdict{Clean: true, Failure: &event.Failure{Proof: r.Proof, Owner: r.Owner, Reason: reason, Output: output}}, nil
		}
		commit = s.earlier
	}
	return land.Verdict{Clean: true}, nil
}

// breachOf says what a standard has against the code of a commit, or "".
func (e *Engine) breachOf(ctx context.Context, s standard, r land.Run, code ids.Commit) (reason, output string, err error) {
	judges := s.judges
	rules := e.currentRules()
	if judges == code {
		return "", "", nil
	}
	if s.mixed && r.Owner == "" {
		// Nobody has read the change that made these judges, so it must meet them too.
		run, err := e.prover.observePassing(ctx, r.On(judges))
		if err != nil {
			return "", "", err
		}
		if !run.Passed() {
			return "it fails with the base's tests, apart from those that are unprotected", run.Failure.Output, nil
		}
	}
	old, err := e.mix(ctx, rules, code, judges, nil)
	if err != nil || old == judges {
		return "", "", err
	}
	if r.Owner != "" {
		// The proof has passed there. That is enough, unless it was green before its
		// unit began, as when an earlier unit's code hides a test that fails.
		if old == code && e.stateOf(e.missions().Unit(r.Owner)).Vetted.Evidence != event.NothingBroke {
			return "", "", nil
		}
		// A proof answers to those judges only if they had something against the code then.
		before, err := e.prover.observe(ctx, r.On(judges))
		if err != nil || !before.Red() {
			return "", "", err
		}
	}
	// The edits of judges have been weighed change by change. What is left is the code's doing.
	c, err := e.runThreeWays(ctx, rules, r, judges, old, old)
	if err != nil || r.Owner == "" && !c.Before.Passed() {
		return "", "", err
	}
	if !c.Old.Passed() {
		c.With = c.Before // a run that stopped early has not lost the tests that it never reached
	}
	v := judge.Weigh(nil, []judge.Command{c})
	for _, name := range v.Softened {
		v.Contested = append(v.Contested, name+" still fails")
	}
	if len(v.Contested) == 0 {
		return "", "", nil
	}
	return "with the tests as they were on " + judges.Short() + ", " + strings.Join(first(slices.Clip(v.Contested)), "; "), v.Output, nil
}
