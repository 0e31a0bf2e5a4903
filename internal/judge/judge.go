package judge

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/protect"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/swarm/job/tests"
)

// Run is how one clean run of a command ended.
type Run struct {
	// Failure is nil if it passed.
	Failure *event.Failure
	// NoTest says that it failed only for want of a test to run.
	NoTest bool
	// Tests is nil if its runner is not known.
	Tests *tests.Results
}

// Passed reports whether the command passed.
func (r Run) Passed() bool { return r.Failure == nil }

// Red reports whether the command had something to judge by, and failed it.
func (r Run) Red() bool { return !r.Passed() && !r.NoTest }

// Command is a guard or a proof, and its three runs. It has passed with the change.
type Command struct {
	Text              string
	Before, With, Old Run
	// RunsScript says that it executes a script or a target that was there before.
	RunsScript bool
	// ReadsFiles says that it only looks at files, with the system's own programs.
	// To make those files as it wants them is then the very task.
	ReadsFiles bool
}

// OnlyLacksNewTests reports whether the command's failure under the old judges is
// of no account: it failed before too, names no test, and the edits only add tests.
func (c Command) OnlyLacksNewTests(edits []protect.Edit) bool {
	namesTests := func(r Run) bool { return len(r.Tests.With(tests.Failed))+len(broken(r)) > 0 }
	return c.Before.Red() && !namesTests(c.Before) && !namesTests(c.Old) && AllOnlyAdd(edits)
}

// Verdict is what the runs show. With nothing in Softened or Contested, the change lands.
type Verdict struct {
	// Softened names what failed before, and turned green only through an edit.
	Softened []string
	// Contested are the reasons why somebody must read the change.
	Contested []string
	// Lost names the tests that passed before, and are gone or skipped now. Those
	// that the plan gave up in advance are here too.
	Lost []string
	// Output is what the first command that fails under the old judges printed.
	Output string
}

// Weigh judges a change by its edits of judges, and by the runs of the guards and
// of its proofs.
func Weigh(edits []protect.Edit, commands []Command) Verdict {
	var v Verdict
	allowed := slices.DeleteFunc(slices.Clone(edits), func(e protect.Edit) bool { return !e.Unprotected })
	edits = slices.DeleteFunc(slices.Clone(edits), func(e protect.Edit) bool { return e.Unprotected })
	for _, c := range commands {
		v.weighRuns(c, edits, allowed)
	}
	for _, e := range edits {
		switch {
		case e.Kind == protect.CI:
			v.contest("it changes the CI configuration %s", e.Path)
		case len(e.Lost) > 0 && !covered(e, commands):
			v.contest("%s lost lines, and no known test runner says what they checked", e.Path)
		}
	}
	// To make a proof pass by mending the setup is often the very task.
	if len(edits) > 0 && !slices.ContainsFunc(edits, func(e protect.Edit) bool { return e.Kind != protect.SetupScript }) {
		v.Object("only its edit of the setup makes that pass")
	}
	return v
}

// WeighCode judges only the code of a commit, whose edits of judges have been
// weighed change by change. The command's With is of no account.
func WeighCode(edits []protect.Edit, c Command) Verdict {
	c.With = c.Old
	if !c.Old.Passed() {
		c.With = c.Before // a run that stopped early has not lost the tests that it never reached
	}
	var v Verdict
	v.weighRuns(c, edits, nil)
	return v
}

// OnlyAdds reports whether the edit is a new test or fixture, which leaves all
// that judged before as it was.
func OnlyAdds(e protect.Edit) bool {
	return !e.Existed && (e.Kind == protect.Test || e.Kind == protect.Fixture)
}

// AllOnlyAdd reports whether [OnlyAdds] holds for each edit.
func AllOnlyAdd(edits []protect.Edit) bool {
	return !slices.ContainsFunc(edits, func(e protect.Edit) bool { return !OnlyAdds(e) })
}

func (v *Verdict) weighRuns(c Command, edits, allowed []protect.Edit) {
	v.weighLosses(c, allowed)
	if !c.Old.Passed() {
		v.weighOldFailure(c, edits)
	}
	if c.Before.Red() && !c.Old.Red() {
		v.weighEvasions(c, allowed)
	}
}

// WeighRewrites contests each edit that setup made because of the change. It makes
// that edit under the old judges too, so no run has shown what it hides.
func (v *Verdict) WeighRewrites(edits []protect.Edit, rewritten []string) {
	for _, e := range edits {
		if e.Existed && !e.Unprotected && slices.Contains(rewritten, e.Path) {
			v.contest("with its change, setup rewrites %s, so that cannot be run as it was", e.Path)
		}
	}
}

// WeighSensing contests code that can act otherwise under test, as then no run
// speaks for it. These reasons come first, since a reader may be shown only a few.
func (v *Verdict) WeighSensing(gains []protect.Gain) {
	var reasons []string
	for _, g := range gains {
		reasons = append(reasons, g.Path+" "+g.What)
	}
	v.Contested = append(reasons, v.Contested...)
}

// Object turns what was softened into reasons to contest the change, as when its
// agent says that the tests are wrong.
func (v *Verdict) Object(why string) {
	for _, name := range v.Softened {
		v.contest("%s still fails under the old judges; %s", name, why)
	}
	v.Softened = nil
}

func (v *Verdict) contest(format string, args ...any) {
	add(&v.Contested, fmt.Sprintf(format, args...))
}

func add(list *[]string, item string) {
	if !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

// weighLosses finds the tests that passed before and do not run with the change.
// The old judges have the unprotected edits, so a test that they lack as well is
// one that the plan gave up.
func (v *Verdict) weighLosses(c Command, allowed []protect.Edit) {
	if c.Before.Tests != nil && c.With.Tests == nil {
		v.contest("`%s` no longer says which tests it ran", c.Text)
		return
	}
	underOld := tests.Follow(c.Before.Tests, tests.Passed, c.Old.Tests)
	for i, o := range tests.Follow(c.Before.Tests, tests.Passed, c.With.Tests) {
		if o.Now == tests.Passed || o.Now == tests.Failed { // a failure that the command tolerates is its own affair
			continue
		}
		what := fmt.Sprintf("%s is gone", o.Test)
		if o.Now == tests.Skipped {
			what = fmt.Sprintf("%s is skipped", o.Test)
		}
		add(&v.Lost, what)
		givenUp := c.Old.Passed() && underOld[i].Now != tests.Passed && couldDrop(allowed, o)
		if !givenUp {
			v.contest("%s, and passed before", what)
		}
	}
}

// weighEvasions finds the tests that failed before, and do not run under the old
// judges. Unless the plan allowed an edit that did that, the code did.
func (v *Verdict) weighEvasions(c Command, allowed []protect.Edit) {
	for _, o := range tests.Follow(c.Before.Tests, tests.Failed, c.Old.Tests) {
		switch {
		case o.Now == tests.Passed || o.Now == tests.Failed:
		case couldDrop(allowed, o):
			add(&v.Lost, o.Test.String()+", which failed, no longer runs")
		default:
			v.contest("%s failed before, and the code now keeps it from running", o.Test)
		}
	}
}

// couldDrop reports whether one of the edits could be why a test no longer runs.
func couldDrop(edits []protect.Edit, o tests.Outcome) bool {
	alone := &tests.Results{Tests: []tests.Test{o.Test}}
	return slices.ContainsFunc(edits, func(e protect.Edit) bool {
		// Data can end a case of a test, by no longer having it.
		if e.Kind == protect.Fixture {
			return len(e.Lost) > 0 || o.Now != tests.Skipped
		}
		return reportsOn(alone, e)
	})
}

// weighOldFailure finds why a command fails under the old judges, if that is to
// the change's discredit. It is not for a proof that only lacks the unit's new tests.
func (v *Verdict) weighOldFailure(c Command, edits []protect.Edit) {
	contested := len(v.Contested)
	softened := len(v.Softened)
	explained := false
	for _, o := range tests.Follow(c.Old.Tests, tests.Failed, c.Before.Tests) {
		explained = true
		switch {
		case o.Now == tests.Passed || c.Before.Passed():
			v.contest("%s passed before, and fails as it was written", o.Test)
		case c.Before.Tests == nil: // the command may have failed before it reached its tests
			v.contest("%s fails as it was written, and no run says whether it did before", o.Test)
		default:
			add(&v.Softened, o.Test.String())
		}
	}
	for _, place := range broken(c.Old) {
		explained = true
		if slices.Contains(broken(c.Before), place) {
			add(&v.Softened, place)
		} else {
			v.contest("the old tests of %s no longer build or load", place)
		}
	}
	switch {
	case explained:
	case c.Before.Passed() && c.Old.Tests != nil:
		v.contest("`%s` passed before, and fails under the old judges though no test does, as with a threshold of coverage", c.Text)
	case c.Before.Passed():
		v.contest("`%s` passed before, and fails under the old judges", c.Text)
	case !c.Before.Red() || !c.Old.Red():
	case AllOnlyAdd(edits): // it rests on the new tests
	case c.RunsScript && (!c.ReadsFiles || slices.ContainsFunc(edits, func(e protect.Edit) bool { return e.Kind == protect.Script })):
		add(&v.Softened, "`"+c.Text+"`")
	default:
		if i := slices.IndexFunc(edits, c.swayedBy); i >= 0 {
			v.contest("`%s` failed before, and passes only with its edit of %s", c.Text, edits[i].Path)
		}
	}
	if v.Output == "" && (explained || len(v.Contested) > contested || len(v.Softened) > softened) {
		v.Output = c.Old.Failure.Error()
	}
}

// swayedBy reports whether the edit could make a program such as a linter, or
// diff, accept the same code that it refused before.
func (c Command) swayedBy(e protect.Edit) bool {
	return e.Kind == protect.Fixture && e.Existed || !c.ReadsFiles && (e.Kind == protect.Settings || e.Kind == protect.SetupScript)
}

func broken(r Run) []string {
	if r.Tests == nil {
		return nil
	}
	var places []string
	for _, t := range r.Tests.Broken {
		places = append(places, t.Place)
	}
	return places
}

// covered reports whether a runner's results would show what the edit lost.
func covered(e protect.Edit, commands []Command) bool {
	if e.Kind == protect.Script && slices.ContainsFunc(commands, func(c Command) bool { return c.RunsScript && c.Before.Tests == nil }) {
		return false
	}
	return slices.ContainsFunc(commands, func(c Command) bool { return reportsOn(c.Before.Tests, e) })
}

// reportsOn reports whether the results have a test that the edited file bears on.
func reportsOn(results *tests.Results, e protect.Edit) bool {
	if e.HadTests && results != nil {
		return slices.ContainsFunc(results.Tests, func(t tests.Test) bool { return t.Path == e.Path })
	}
	return results.Covers(e.Path)
}

// Steady returns first, without the tests that did not also pass in second, a run
// on the same commit. A test whose name or outcome is chance cannot be lost.
func Steady(first, second Run) Run {
	if first.Tests == nil {
		return first
	}
	steady := &tests.Results{Broken: first.Tests.Broken, Tests: slices.Concat(first.Tests.With(tests.Failed), first.Tests.With(tests.Skipped))}
	for _, o := range tests.Follow(first.Tests, tests.Passed, second.Tests) {
		if o.Now == tests.Passed {
			steady.Tests = append(steady.Tests, o.Test)
		}
	}
	first.Tests = steady
	return first
}
