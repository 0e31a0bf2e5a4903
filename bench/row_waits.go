package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
)

// The rows of this file measure how often a mission waits for the user's own
// commands. S is the length of a guard or a proof, which only sleeps.

const waitsParallel = 8

// suiteTime returns S, in seconds.
func (b *bench) suiteTime() float64 { return float64(b.size(1, 100)) / 50 }

func inSuites(s float64) string { return fmt.Sprintf("%.2f S", s) }

func runs(n float64) string { return fmt.Sprintf("%.0f", n) }

var oneUnitRow = row{"one-unit", func(_ context.Context, b *bench) (contest, error) {
	s := b.suiteTime()
	plan := addingATest(func(script string) string { return sleeping(s, script) })
	return contest{
		title:    "one prompt unit that adds a test, with one guard and an instant agent",
		unit:     inSuites,
		entrants: []entrant{inSuiteTimes(s, plan)},
		targets:  []target{{limit: 2.3}},
	}, nil
}}

var manyUnitsRow = row{"many-units", func(_ context.Context, b *bench) (contest, error) {
	s := b.suiteTime()
	plan := mission.Options{Units: graph(wide).units(b.size(2, 16)), Guards: []string{sleeping(s, suite)}}
	for i, u := range plan.Units {
		plan.Units[i] = mission.Unit{ID: u.ID, Prompt: promptFor(sleeping(s, u.Command)), Proofs: []string{sleeping(s, u.Proofs[0])}}
	}
	return contest{
		title:    fmt.Sprintf("%d independent prompt units whose work takes S, each with its own proof, and one guard", len(plan.Units)),
		unit:     inSuites,
		entrants: []entrant{inSuiteTimes(s, plan)},
		targets:  []target{{limit: 8}},
	}, nil
}}

var setupRunsRow = row{"setup-runs", func(_ context.Context, b *bench) (contest, error) {
	setups, err := b.newTally()
	if err != nil {
		return contest{}, err
	}
	plan := mission.Options{Units: graph(wide).units(b.size(2, 16)), Setup: []string{setups.counted(sleeping(b.suiteTime()/4, ""))}}
	trial := func(ctx context.Context, dir string) (float64, error) {
		began := time.Now()
		_, err := scripted{}.deliver(ctx, dir, plan, nil)
		return setups.between(began, time.Now()), err
	}
	return contest{
		title:    fmt.Sprintf("runs of a setup that only downloads, for %d command units that all pass", len(plan.Units)),
		unit:     runs,
		entrants: []entrant{{"Muster", "the setup takes S/4, and writes nothing in the checkout", trial}},
		targets:  []target{{limit: 3}},
	}, nil
}}

var proofRunsRow = row{"proof-runs", func(_ context.Context, b *bench) (contest, error) {
	proofs, err := b.newTally()
	if err != nil {
		return contest{}, err
	}
	plan := addingATest(proofs.counted)
	plan.ProofAccess.Network = true
	plan.CheckWithAccess = true
	trial := func(ctx context.Context, dir string) (float64, error) {
		var passed, landed time.Time
		_, err := scripted{checked: &passed}.deliver(ctx, dir, plan, func(e mission.Event) {
			if e.Type == (event.Moved{}).Type() {
				landed = e.Time
			}
		})
		if err == nil && (landed.IsZero() || proofs.between(passed.Add(-time.Hour), passed) == 0) {
			err = errors.New("no landing was seen, or no proof was counted")
		}
		return proofs.between(passed, landed), err
	}
	return contest{
		title:    "proof runs between a worker's last passing check and its landing on an unmoved tip",
		unit:     runs,
		entrants: []entrant{{"Muster", "the unit adds a test; runs of the guard count too", trial}},
		targets:  []target{{limit: 0}},
	}, nil
}}

func sleeping(seconds float64, script string) string {
	return fmt.Sprintf("sleep %g\n%s", seconds, script)
}

// suite runs all of the tests of a project that [scripted.deliver] makes.
const suite = `for test in tests/*.sh; do bash "$test"; done`

// addingATest returns a plan whose one unit changes the code, and adds a test of that.
// Its proof and the guard go through wrap.
func addingATest(wrap func(script string) string) mission.Options {
	u := graph(wide).units(1)[0]
	work := fmt.Sprintf("%s; echo '%s' >tests/new_test.sh", u.Command, u.Proofs[0])
	return mission.Options{
		Guards: []string{wrap(suite)},
		Units:  []mission.Unit{{ID: u.ID, Prompt: promptFor(work), Proofs: []string{wrap("bash tests/new_test.sh")}}},
	}
}

func inSuiteTimes(s float64, plan mission.Options) entrant {
	notes := fmt.Sprintf("S is %g s; all of mission.Run on an empty state dir, %d at a time", s, waitsParallel)
	return entrant{"Muster", notes, func(ctx context.Context, dir string) (float64, error) {
		took, err := scripted{}.deliver(ctx, dir, plan, nil)
		return took / s, err
	}}
}

// scripted is an agent that runs the bash in a prompt from [promptFor].
type scripted struct {
	instant
	// checked, if set, has it check its work, and gets the time at which that passed.
	checked *time.Time
}

func promptFor(script string) string { return "Run <script>" + script + "</script>" }

var scriptInPrompt = regexp.MustCompile(`(?s)<script>(.*?)</script>`)

func (s scripted) Run(ctx context.Context, t agent.Task) (agent.Result, error) {
	found := scriptInPrompt.FindStringSubmatch(t.Prompt)
	if found == nil {
		return agent.Result{}, errors.New("the prompt has no script")
	}
	exit, err := t.Shell.Run(ctx, agent.Command{Args: []string{"bash", "-ec", found[1]}, Stdout: io.Discard, Stderr: io.Discard})
	if err == nil && exit != 0 {
		err = fmt.Errorf("the script exited with status %d", exit)
	}
	if err != nil || s.checked == nil {
		return agent.Result{}, err
	}
	verdict, err := t.Checker.Check(ctx)
	if err == nil && !verdict.Passed {
		err = errors.New("the check failed: " + verdict.Text)
	}
	*s.checked = time.Now()
	return agent.Result{}, err
}

// deliver runs the plan on a new project in dir.
func (s scripted) deliver(ctx context.Context, dir string, plan mission.Options, observe func(mission.Event)) (float64, error) {
	p, err := newProject(ctx, dir, 20, 1)
	if err == nil {
		err = p.addTest(ctx)
	}
	if err != nil {
		return 0, err
	}
	cfg := p.configFor(s)
	cfg.Parallel = waitsParallel
	cfg.Observe = observe
	return p.run(ctx, cfg, plan)
}
