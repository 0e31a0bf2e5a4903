package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
	// forCheck says that the guards run on the change in any case.
	forCheck bool

	// These are set by prepare.
	found protect.Finding
	// before and with are the trees that the change starts from and ends in.
	before, with ids.Tree
	// old is the change's code with the old judges. alone is its judges without its
	// code, and empty unless it has both.
	old, alone ids.Commit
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

// judge returns what is known of a prepared change, or an outcome if it must go back.
func (j *judging) judge(ctx context.Context) (v event.Vetted, back *attempt.Outcome, err error) {
	v = event.Vetted{Unit: j.unit.ID, Snapshot: j.change.Snapshot}
	if err := j.x.engine.prover.observeAll(ctx, j.otherRuns()); err != nil {
		return v, nil, err
	}
	for _, e := range j.found.Judges {
		if !judge.OnlyAdds(e) {
			v.Edits = append(v.Edits, event.JudgeEdit{Path: e.Path, Lost: first(e.Lost), Unprotected: e.Unprotected})
		}
	}
	// Those that lost lines must not be the ones that are left out.
	slices.SortStableFunc(v.Edits, func(a, b event.JudgeEdit) int { return min(len(b.Lost), 1) - min(len(a.Lost), 1) })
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
	runs := slices.DeleteFunc(slices.Concat(j.proofs, j.guards), func(r land.Run) bool { return !j.mayCompare(r) })
	commands := make([]judge.Command, len(runs))
	group, groupCtx := e.prover.groupFor(ctx, runs...)
	for i, r := range runs {
		group.Go(func() (err error) {
			commands[i], err = e.runThreeWays(groupCtx, r, j.found.Judges, j.change.From, j.change.Snapshot, j.old)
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
		if !c.Old.Passed() && !c.OnlyLacksNewTests(j.found.Judges) {
			var err error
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
