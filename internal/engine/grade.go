package engine

import (
	"context"
	"slices"

	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/internal/judge"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
)

// grade says how strong the evidence for the change is. A unit whose new tests
// pass without its code goes back, and is contested the next time.
func (j *judging) grade(ctx context.Context, v *event.Vetted) (*attempt.Outcome, error) {
	e := j.x.engine
	v.Evidence = event.NothingBroke
	restsOnNewTests := false
	turnsAScript := false
	onlyAdds := judge.AllOnlyAdd(j.found.Judges)
	for _, r := range j.proofs {
		before, err := e.prover.observe(ctx, r.Before(j.change.From))
		if err != nil {
			return nil, err
		}
		if before.Passed() {
			continue
		}
		if !slices.Contains(v.OwnTests, r.Proof.Command) {
			v.Evidence = event.ProofWasRed
			return nil, nil
		}
		runsScript, lacksScript, err := j.x.rules.Executes(ctx, e.missions().Reading(r.Proof), j.change.From)
		if err != nil {
			return nil, err
		}
		restsOnNewTests = restsOnNewTests || before.NoTest || lacksScript || runsScript && onlyAdds
		turnsAScript = turnsAScript || runsScript && before.Red() && before.Tests == nil
	}
	// No runner says whether a new test file mended that script, or only masks its failure.
	if turnsAScript && !j.found.Code && onlyAdds && j.unit.AlreadyPassing != spec.RunAnyway {
		v.Contested = append(v.Contested, "a script that failed before passes with nothing but new tests or fixtures")
	}
	if j.alone == "" {
		return nil, nil
	}
	for _, r := range j.proofs {
		run, err := e.prover.observe(ctx, r.On(j.alone))
		if err != nil {
			return nil, err
		}
		if run.Red() {
			v.Evidence = event.OwnTestsFail
			return nil, nil
		}
	}
	const hollow = "its proofs pass with only its new tests, and none of the rest of its change"
	switch {
	case !restsOnNewTests || len(v.Contested) > 0 || j.unit.AlreadyPassing == spec.RunAnyway:
	case j.change.Hollow:
		v.Contested = append(v.Contested, hollow)
	default:
		return j.sendBack(attempt.Hollow, hollow+": write a test that fails without the work"), nil
	}
	return nil, nil
}
