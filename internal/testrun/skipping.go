package testrun

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/swarm/job/tests"
)

// Skipping returns a command that does what command does, but skips exactly the
// failed tests. It reports false if their runner cannot be told to.
func Skipping(command string, failed []tests.Test) (string, bool) {
	byRunner := map[string][]tests.Test{}
	var runners []string
	for _, t := range innermost(failed, false) {
		if t.Name == "" || len(t.Lookalikes) > 0 && t.Runner != pytest || len(t.Lookalikes) >= maxLookalikes || varies(t) {
			return "", false
		}
		if byRunner[t.Runner] == nil {
			runners = append(runners, t.Runner)
		}
		byRunner[t.Runner] = append(byRunner[t.Runner], t)
	}
	for _, runner := range runners {
		skip, ok := skippers[runner]
		if ok {
			command, ok = skip(command, byRunner[runner])
		}
		if !ok {
			return "", false
		}
	}
	return command, len(runners) > 0
}

var skippers = map[string]func(command string, failed []tests.Test) (string, bool){
	goTest:    skipGo,
	pytest:    skipPytest,
	jest:      skipScripts("jest", "-t", "--testNamePattern"),
	vitest:    skipScripts("vitest", "-t", "--testNamePattern"),
	mocha:     skipMocha,
	cargoTest: skipCargo,
	maven:     skipMaven,
}

// idOf returns the name by which a test's runner selects it.
func idOf(t tests.Test) string { return cmp.Or(t.ID, t.Name) }

// varies reports whether the runner may call a test something else next time.
func varies(t tests.Test) bool {
	return t.ID != "" && slices.ContainsFunc([]string{"<address>", "<temp>", "<port>"}, func(part string) bool { return strings.Contains(t.Name, part) })
}

// eachID returns what format makes of each test's id, without repeats.
func eachID(failed []tests.Test, format func(id string) string) (all []string) {
	for _, t := range failed {
		if text := format(idOf(t)); !slices.Contains(all, text) {
			all = append(all, text)
		}
	}
	return all
}

// maxLookalikes bounds the work and the space that lookalikes take.
const maxLookalikes = 200

// noteLookalikes fills in [tests.Test.Lookalikes].
func noteLookalikes(all []tests.Test) {
	// Jest ignores case when it selects.
	id := func(t tests.Test) string {
		if t.Runner == jest {
			return strings.ToLower(t.ID)
		}
		return t.ID
	}
	sound := slices.DeleteFunc(slices.Clone(all), func(t tests.Test) bool { return t.Status != tests.Passed })
	for i := range sound {
		sound[i].ID = id(sound[i])
	}
	slices.SortStableFunc(sound, func(a, b tests.Test) int { return cmp.Compare(a.ID, b.ID) })
	for i := range all {
		t := &all[i]
		if t.Status != tests.Failed {
			continue
		}
		own := id(*t)
		first, _ := slices.BinarySearchFunc(sound, own, func(other tests.Test, id string) int { return cmp.Compare(other.ID, id) })
		for _, other := range sound[first:min(len(sound), first+maxLookalikes)] {
			// To pytest, an id also stands for all that start with it.
			if other.Runner == t.Runner && (other.ID == own || t.Runner == pytest && strings.HasPrefix(other.ID, own)) {
				t.Lookalikes = append(t.Lookalikes, other.Name)
			}
		}
	}
}
