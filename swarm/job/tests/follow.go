package tests

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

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

// keysAnywhere gives each test a key that stays the same when it moves, to
// another place or to another row of its table.
func (r *Results) keysAnywhere() map[key]key {
	keys := map[key]key{}
	rows := map[key]int{}
	for _, t := range r.all() {
		name := t.Name
		function, parameters, isRow := strings.Cut(t.Name, "[")
		if isRow && t.Runner == "pytest" {
			table := key{t.Runner, t.Place, function}
			name = function + "[" + withoutRowNumber(strings.TrimSuffix(parameters, "]"), rows[table]) + "]"
			rows[table]++
		}
		keys[t.key()] = key{runner: t.Runner, name: name}
	}
	return keys
}

// withoutRowNumber rewrites the parameters of a pytest case. For a value that it
// cannot print, pytest gives the argument's name and the row's number: "args5".
func withoutRowNumber(parameters string, row int) string {
	parts := strings.Split(parameters, "-")
	for i, part := range parts {
		argument, numbered := strings.CutSuffix(part, strconv.Itoa(row))
		if numbered && identifier.MatchString(argument) {
			parts[i] = argument + "<row>"
		}
	}
	return strings.Join(parts, "-")
}

var identifier = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

// Follow says what became in later of each test that had the status in earlier.
// One that has only moved is not gone: a test of its name is in a place where
// earlier had none, or in a row that pytest numbers differently. Each such test
// stands for one that left, and no more.
func Follow(earlier *Results, status Status, later *Results) []Outcome {
	was := map[key]bool{}
	for _, t := range earlier.all() {
		was[t.key()] = true
	}
	earlierKeys := earlier.keysAnywhere()
	laterKeys := later.keysAnywhere()
	now := map[key]Test{}
	arrived := map[key][]Test{}
	for _, t := range later.all() {
		if was[t.key()] {
			now[t.key()] = t
		} else {
			anywhere := laterKeys[t.key()]
			arrived[anywhere] = append(arrived[anywhere], t)
		}
	}
	// Of several with one name, those whose status is the same are paired first.
	for _, anyStatus := range []bool{false, true} {
		for _, t := range earlier.all() {
			if _, found := now[t.key()]; found {
				continue
			}
			anywhere := earlierKeys[t.key()]
			candidates := arrived[anywhere]
			at := slices.IndexFunc(candidates, func(c Test) bool { return anyStatus || c.Status == t.Status })
			if at >= 0 {
				now[t.key()] = candidates[at]
				arrived[anywhere] = slices.Delete(candidates, at, at+1)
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
