package guard

import (
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/objects"
)

const (
	modeLink      = "120000"
	modeSubmodule = "160000"
)

// judge is what the edits of one change share.
type judge struct {
	from, to *tree
	reach    *reach
	makes    map[*makeUse]string // verdicts so far
}

// edit is the change of one path. Its text is read only if a rule asks.
type edit struct {
	*judge
	objects.Change
	test     bool // by its name
	old, now *content
}

func (e *edit) existed() bool { return e.OldMode != "" }

func (e *edit) deleted() bool { return e.NewMode == "" }

func (e *edit) before() string { return e.side(&e.old, e.from, e.OldMode) }

func (e *edit) after() string { return e.side(&e.now, e.to, e.NewMode) }

func (e *edit) side(cached **content, t *tree, mode string) string {
	if mode == "" || mode == modeSubmodule {
		return ""
	}
	if *cached == nil {
		c := t.load(e.Path)
		*cached = &c
	}
	return (*cached).text
}

func (e *edit) verb() string {
	switch {
	case !e.existed():
		return "added"
	case e.deleted():
		return "deleted"
	case e.NewMode == modeLink && e.OldMode != modeLink:
		return "replaced by a link"
	case e.OldID == e.NewID:
		return "given another mode"
	}
	return "changed"
}

func isTest(file string) bool {
	return slices.ContainsFunc(conventions, func(c convention) bool { return c.tests.match(file) }) && !notTests.match(file)
}

// offence says why a prompt unit may not make this edit, or returns "".
func (e *edit) offence() string {
	if e.test && e.existed() {
		// It may gain tests even if a proof names it.
		if why := e.alteredTest(); why != "" {
			return why
		}
	} else if what, ok := e.reach.files[e.Path]; ok {
		return "is " + what + ", and was " + e.verb()
	}
	// A fixture may be any file, such as the go.mod of a sample project.
	if e.test && !e.existed() && fixtures.match(e.Path) && !loadedAnywhere.match(e.Path) {
		return ""
	}
	for _, c := range conventions {
		if c.hooks.match(e.Path) {
			return "is " + c.hookKind + ", and was " + e.verb()
		}
		for _, part := range c.parts {
			if !part.files.match(e.Path) {
				continue
			}
			// What a link leads to would escape the reading of its text.
			if e.NewMode == modeLink && (e.test || part.manifest) {
				return "is a link, in the place of a file that the tests depend on"
			}
			if why := part.check(e); why != "" {
				return why
			}
		}
	}
	for _, t := range checkers {
		if e.reach.tools[t.programs[0]] {
			if t.files.match(e.Path) {
				return "holds settings of " + t.programs[0] + ", which a proof runs, and was " + e.verb()
			}
			if t.keys != nil && sharedSettings.match(e.Path) {
				if why := keysKept(t.keys, "a setting of "+t.programs[0]+", which a proof runs")(e); why != "" {
					return why
				}
			}
		}
	}
	return e.alteredMake()
}

// alteredTest allows an edit of an existing test file that only adds tests.
func (e *edit) alteredTest() string {
	why := "is an existing test, and was " + e.verb()
	if e.OldMode != e.NewMode || e.NewMode == modeLink || fixtures.match(e.Path) && !strings.HasSuffix(e.Path, ".snap") {
		return why
	}
	for _, c := range conventions {
		if c.source.match(e.Path) {
			if c.extends(e.before(), e.after()) {
				return ""
			}
			return why + ": leave what it has as it is, and only add whole new tests, here or in a new file"
		}
	}
	return why
}

// touches says whether the edit changes tests, and whether it changes anything else.
func (e *edit) touches() (tests, other bool) {
	if e.test {
		return true, false
	}
	if path.Ext(e.Path) != ".rs" {
		return false, true
	}
	nowTests, nowRest := splitRust(e.after())
	oldTests, oldRest := splitRust(e.before())
	tests = !slices.Equal(nowTests, oldTests)
	return tests, !tests || !slices.Equal(nowRest, oldRest)
}
