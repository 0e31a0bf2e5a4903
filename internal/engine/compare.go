package engine

import (
	"context"
	"slices"

	"github.com/muster/muster/internal/judge"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/protect"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm/job/tests"
)

// prepare makes the trees that the change is compared with.
func (j *judging) prepare(ctx context.Context) (err error) {
	e := j.x.engine
	c := j.change
	j.found, _, err = j.x.inspect(ctx, j.unit, c)
	if err == nil {
		j.before, err = e.cfg.Repo.Tree(ctx, c.From)
	}
	if err == nil {
		j.with, err = e.cfg.Repo.Tree(ctx, c.Snapshot)
	}
	if err == nil {
		j.old, err = e.mix(ctx, j.x.rules, c.Snapshot, c.From, j.unit.Unprotect)
	}
	if err == nil && len(j.found.Judges) > 0 && j.found.Code {
		j.alone, err = e.mix(ctx, j.x.rules, c.From, c.Snapshot, nil)
	}
	return err
}

// mayCompare reports whether a command is to run under the old judges, as far as
// is known yet. A change that edits no judge can still keep a test from running, but
// only a known runner would show that, and the guards wait for the full check.
func (j *judging) mayCompare(r land.Run) bool {
	if len(j.found.Judges) > 0 {
		return true
	}
	before, known := j.x.engine.prover.observed.get(proofOnTree{r.Proof, j.before})
	return (r.Owner != "" || j.forCheck) && (!known || before.Tests != nil)
}

// lacksCleanRun reports whether judging would have to run a command on the change.
func (j *judging) lacksCleanRun(r land.Run) bool {
	_, known := j.x.engine.prover.observed.get(proofOnTree{r.Proof, j.with})
	return !known && j.mayCompare(r)
}

// otherRuns returns the runs that judging is likely to need on other trees than the change's.
func (j *judging) otherRuns() (runs []land.Run) {
	for _, r := range slices.Concat(j.proofs, j.guards) {
		if !j.mayCompare(r) {
			continue
		}
		runs = append(runs, r.Before(j.change.From))
		if j.old != j.change.Snapshot {
			runs = append(runs, r.On(j.old))
		}
		// A test that failed before is evidence enough.
		before, _ := j.x.engine.prover.observed.get(proofOnTree{r.Proof, j.before})
		if j.alone != "" && r.Owner != "" && len(before.Tests.With(tests.Failed)) == 0 {
			runs = append(runs, r.On(j.alone))
		}
	}
	return runs
}

// runThreeWays runs a command before a change, with it, and under the old judges.
func (e *Engine) runThreeWays(ctx context.Context, r land.Run, edits []protect.Edit, before, with, old ids.Commit) (c judge.Command, err error) {
	c.Text = r.Proof.Command
	c.RunsScript, _, err = e.currentRules().Executes(ctx, e.missions().Reading(r.Proof), before)
	if err != nil {
		return c, err
	}
	group, groupCtx := e.prover.groupFor(ctx, r)
	group.Go(func() (err error) {
		c.Before, err = e.prover.observe(groupCtx, r.Before(before))
		return err
	})
	group.Go(func() (err error) {
		c.With, err = e.prover.observePassing(groupCtx, r.On(with))
		return err
	})
	group.Go(func() (err error) {
		c.Old, err = e.prover.observe(groupCtx, r.On(old))
		return err
	})
	if err := group.Wait(); err != nil {
		return c, err
	}
	switch {
	case old == with:
		c.Old = c.With
	case c.Old.Red() && !c.OnlyLacksNewTests(edits): // a failure that counts must be seen twice
		c.Old, err = e.prover.runClean(ctx, r.On(old))
		if err != nil {
			return c, err
		}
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
