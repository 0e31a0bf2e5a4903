package testrun

import (
	"cmp"
	"regexp"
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
		if t.Name == "" || len(t.Lookalikes) > 0 && t.Runner != pytest {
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
	goTest: skipGo,
	pytest: skipPytest,
}

// idOf returns the name by which a test's runner selects it.
func idOf(t tests.Test) string { return cmp.Or(t.ID, t.Name) }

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
	sound := slices.DeleteFunc(slices.Clone(all), func(t tests.Test) bool { return t.Status != tests.Passed })
	slices.SortFunc(sound, func(a, b tests.Test) int { return cmp.Compare(a.ID, b.ID) })
	for i := range all {
		t := &all[i]
		if t.Status != tests.Failed || t.Runner == maven || t.Runner == gradle {
			continue
		}
		first, _ := slices.BinarySearchFunc(sound, t.ID, func(other tests.Test, id string) int { return cmp.Compare(other.ID, id) })
		for _, other := range sound[first:min(len(sound), first+maxLookalikes)] {
			// To pytest, an id also stands for all that start with it.
			if other.Runner == t.Runner && (other.ID == t.ID || t.Runner == pytest && strings.HasPrefix(other.ID, t.ID)) {
				t.Lookalikes = append(t.Lookalikes, other.Name)
			}
		}
	}
}

func skipGo(command string, failed []tests.Test) (string, bool) {
	pattern := strings.Join(eachID(failed, func(id string) string {
		return "^" + strings.ReplaceAll(regexp.QuoteMeta(id), "/", "$/^") + "$"
	}), "|")
	edited, calls, others := editCalls(command, func(c *call) bool {
		at := c.after("go")
		if at < 0 || !slices.Contains(c.words[at:], "test") {
			return false
		}
		if old, ok := c.option("-skip", "--skip", "-test.skip"); ok {
			return c.setValue(old, old.value+"|"+pattern)
		}
		at += slices.Index(c.words[at:], "test") + 1
		if at+1 < len(c.words) && c.words[at] == "-C" {
			at += 2 // it must be the first option
		}
		c.insert(at, "-skip", pattern)
		return true
	})
	if calls > 0 && !others {
		return edited, true
	}
	return exporting(edited, "GOFLAGS", "-skip="+pattern)
}

var pytestWord = regexp.MustCompile(`^[\w.:+\-\[\]/\\]+$`)

func skipPytest(command string, failed []tests.Test) (string, bool) {
	var args, unwanted []string
	for _, t := range failed {
		if len(t.Lookalikes) == 0 {
			args = append(args, "--deselect", idOf(t))
			continue
		}
		// --deselect would take the lookalikes too. -k matches parts of names.
		place := strings.Split(t.Place[strings.LastIndex(t.Place, "/")+1:], "::")
		words := append(place, t.Name)
		if slices.ContainsFunc(slices.Concat(words, t.Lookalikes), func(word string) bool { return !pytestWord.MatchString(word) }) {
			return "", false
		}
		unwanted = append(unwanted, "not ("+strings.Join(words, " and ")+" and not "+strings.Join(t.Lookalikes, " and not ")+")")
	}
	keywords := strings.Join(unwanted, " and ")
	withKeywords := args
	if keywords != "" {
		withKeywords = append(slices.Clone(args), "-k", keywords)
	}
	edited, calls, others := editCalls(command, func(c *call) bool {
		at := c.after("pytest", "py.test")
		if at < 0 {
			return false
		}
		if old, ok := c.option("-k"); ok && keywords != "" {
			c.add(at, args...)
			return c.setValue(old, "("+old.value+") and "+keywords)
		}
		c.add(at, withKeywords...)
		return true
	})
	if calls > 0 && !others {
		return edited, true
	}
	return exporting(edited, "PYTEST_ADDOPTS", quoted(withKeywords...))
}
