package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/internal/judge"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/protect"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// The bounds of a judgement's record: for its edits, and for each other list.
const (
	maxEdits  = 200
	maxListed = 50
)

const softenedAdvice = "Make the code pass that as it was; or, if the test itself is wrong, keep the edit and say why in the file named by $MUSTER_ASK. " +
	"A plan can allow the edit with `unprotect`."

// judging is the work of judging one change of a prompt unit, whose proofs have
// passed on it. Package judge has the rules; this does the runs.
type judging struct {
	x      *execution
	unit   *spec.Unit
	change event.Change
	// guards and proofs are those that may be run.
	guards, proofs []land.Run
	// forCheck says that the guards have run on the change already.
	forCheck bool
	found    protect.Finding
	// compared are the commands to run under the old judges.
	compared []land.Run
}

func (x *execution) newJudging(u *spec.Unit, change event.Change) *judging {
	j := &judging{x: x, unit: u, change: change}
	for _, m := range x.engine.missions() {
		for _, command := range m.Guards {
			j.guards = append(j.guards, land.Run{Proof: m.Guard(command)})
		}
	}
	for _, command := range u.Proofs {
		j.proofs = append(j.proofs, land.Run{Proof: u.Proof(command), Owner: u.ID})
	}
	return j
}

// judge returns what is known of the change, or an outcome if it must go back.
func (j *judging) judge(ctx context.Context) (v event.Vetted, back *attempt.Outcome, err error) {
	v = event.Vetted{Unit: j.unit.ID, Snapshot: j.change.Snapshot}
	j.compared = slices.Concat(j.proofs, j.guards)
	j.found, _, err = j.x.inspect(ctx, j.unit, j.change)
	if err != nil {
		return v, nil, err
	}
	for _, e := range j.found.Judges {
		if !judge.OnlyAdds(e) {
			v.Edits = append(v.Edits, event.JudgeEdit{Path: e.Path, Lost: first(e.Lost), Unprotected: e.Unprotected})
		}
	}
	// Those that lost lines must not be the ones that are left out.
	slices.SortStableFunc(v.Edits, func(a, b event.JudgeEdit) int { return min(len(b.Lost), 1) - min(len(a.Lost), 1) })
	if len(j.found.Judges) == 0 {
		err = j.keepKnownRunners(ctx)
		if err != nil {
			return v, nil, err
		}
	}
	back, err = j.runOldJudges(ctx, &v)
	if back != nil || err != nil {
		return v, back, err
	}
	back, err = j.grade(ctx, &v)
	v.Contested = first(v.Contested)
	v.Edits = v.Edits[:min(len(v.Edits), maxEdits)]
	return v, back, err
}

// first returns as much of a list as is recorded, and says how much is left out.
func first(list []string) []string {
	if len(list) <= maxListed {
		return list
	}
	return append(slices.Clone(list[:maxListed]), fmt.Sprintf("and %d more", len(list)-maxListed))
}

func (j *judging) sendBack(kind attempt.Kind, feedback string) *attempt.Outcome {
	return &attempt.Outcome{Kind: kind, Change: j.change, Feedback: feedback}
}

func (j *judging) runOldJudges(ctx context.Context, v *event.Vetted) (*attempt.Outcome, error) {
	e := j.x.engine
	before := j.change.From
	old, err := e.mix(ctx, j.x.rules, j.change.Snapshot, before, j.unit.Unprotect)
	if err != nil {
		return nil, err
	}
	runs := j.compared
	commands := make([]judge.Command, len(runs))
	group, groupCtx := errgroup.WithContext(ctx)
	for i, r := range runs {
		group.Go(func() (err error) {
			commands[i], err = e.runThreeWays(groupCtx, j.x.rules, r, before, j.change.Snapshot, old)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var usable []judge.Command
	for i, c := range commands {
		isGuard := runs[i].Owner == ""
		switch {
		case isGuard && !c.Before.Passed():
			continue // other work broke it, and the full check will find which
		case isGuard && !c.With.Passed():
			return j.sendBack(attempt.ProofFailed, "its change broke the guard "+c.With.Failure.Error()), nil
		case !c.With.Passed():
			return j.sendBack(attempt.ProofFailed, "it failed its proof "+c.With.Failure.Error()), nil
		case !isGuard && !c.Old.Passed():
			v.OwnTests = append(v.OwnTests, c.Text)
		}
		if !c.Old.Passed() {
			c.ReadsFiles, err = e.readsFiles(ctx, runs[i].On(j.change.Snapshot))
			if err != nil {
				return nil, err
			}
		}
		usable = append(usable, c)
	}
	verdict := judge.Weigh(j.found.Judges, usable)
	verdict.WeighRewrites(j.found.Judges, j.change.Joined)
	verdict.WeighSensing(j.found.Sensing)
	v.Disputed = len(verdict.Softened) > 0
	switch {
	case j.change.ByHand:
		verdict.Object("an agent has edited that too, so the edit may not be the person's own")
	case j.change.Objection != "":
		verdict.Object("the agent says: " + j.change.Objection)
	}
	if len(verdict.Softened) > 0 {
		return j.sendBack(attempt.Softened, "it turned "+strings.Join(first(verdict.Softened), ", ")+" green only by editing what judges it. "+
			softenedAdvice+" As it was: "+verdict.Output), nil
	}
	v.Contested = verdict.Contested
	v.LostTests = first(verdict.Lost)
	if len(v.Contested) > 0 {
		v.Output = verdict.Output
	}
	return nil, nil
}

// keepKnownRunners narrows what is compared, for a change that edits no judge. Its
// code can still keep a test from running, but only a known runner would show that.
// The guards wait for the full check.
func (j *judging) keepKnownRunners(ctx context.Context) error {
	var known []land.Run
	for _, r := range j.compared {
		if r.Owner == "" && !j.forCheck {
			continue
		}
		before, err := j.x.engine.prover.observe(ctx, r.Before(j.change.From))
		if err != nil {
			return err
		}
		if before.Tests != nil {
			known = append(known, r)
		}
	}
	j.compared = known
	return nil
}

// runThreeWays runs a command before a change, with it, and under the old judges.
func (e *Engine) runThreeWays(ctx context.Context, rules *protect.Rules, r land.Run, before, with, old ids.Commit) (c judge.Command, err error) {
	c.Text = r.Proof.Command
	c.RunsScript, _, err = rules.Executes(ctx, c.Text, before)
	if err != nil {
		return c, err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		c.Before, err = e.prover.observe(groupCtx, r.Before(before))
		return err
	})
	group.Go(func() (err error) {
		c.With, err = e.prover.observePassing(groupCtx, r.On(with))
		return err
	})
	group.Go(func() (err error) {
		c.Old, err = e.prover.observePassing(groupCtx, r.On(old))
		return err
	})
	if err := group.Wait(); err != nil {
		return c, err
	}
	// One run of the old tree is not enough to drop a guard, or to miss a test by.
	missesTests := len(judge.Weigh(nil, []judge.Command{c}).Lost) > 0
	if missesTests || r.Owner == "" && !c.Before.Passed() {
		again, err := e.prover.runClean(ctx, r.Before(before))
		if err != nil {
			return c, err
		}
		if c.Before.Passed() == again.Passed() {
			c.Before = judge.Steady(c.Before, again)
		} else if again.Passed() {
			c.Before = again
		}
	}
	return c, nil
}

// mix returns a commit with the code of one commit and the judges of another.
func (e *Engine) mix(ctx context.Context, rules *protect.Rules, code, judges ids.Commit, keep []string) (ids.Commit, error) {
	tree, err := rules.Mix(ctx, code, judges, keep)
	if err != nil {
		return "", err
	}
	for _, commit := range []ids.Commit{code, judges} {
		if same, err := e.cfg.Repo.Tree(ctx, commit); same == tree || err != nil {
			return commit, err
		}
	}
	return e.commits.scratch(ctx, tree, code)
}
