package tests

import "slices"

// Outcome is what became, in another run, of a test.
type Outcome struct {
	Test Test
	// Now is its status there, and empty if it is gone.
	Now Status
	// Output is the test's in that run.
	Output string
}

type key struct{ runner, place, name string }

func (t Test) key() key { return key{t.Runner, t.Place, t.Name} }

func (t Test) keyAnywhere() key { return key{runner: t.Runner, name: t.Name} }

// Follow says what became in later of each test that had the status in earlier.
// One that has only moved is not gone: a test of its name is in a place where
// earlier had none. Each such test stands for one that left, and no more.
func Follow(earlier *Results, status Status, later *Results) []Outcome {
	was := map[key]bool{}
	for _, t := range earlier.all() {
		was[t.key()] = true
	}
	now := map[key]Test{}
	arrived := map[key][]Test{}
	for _, t := range later.all() {
		if was[t.key()] {
			now[t.key()] = t
		} else {
			arrived[t.keyAnywhere()] = append(arrived[t.keyAnywhere()], t)
		}
	}
	// Of several with one name, those whose status is the same are paired first.
	for _, anyStatus := range []bool{false, true} {
		for _, t := range earlier.all() {
			if _, found := now[t.key()]; found {
				continue
			}
			candidates := arrived[t.keyAnywhere()]
			at := slices.IndexFunc(candidates, func(c Test) bool { return anyStatus || c.Status == t.Status })
			if at >= 0 {
				now[t.key()] = candidates[at]
				arrived[t.keyAnywhere()] = slices.Delete(candidates, at, at+1)
			}
		}
	}
	var outcomes []Outcome
	for _, t := range earlier.With(status) {
		outcomes = append(outcomes, Outcome{Test: t, Now: now[t.key()].Status, Output: now[t.key()].Output})
	}
	return outcomes
}

func (r *Results) all() []Test {
	if r == nil {
		return nil
	}
	return r.Tests
}
