package protect

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/mission/ids"
)

const (
	modeLink      = "120000"
	modeSubmodule = "160000"
)

// A comparison is the files that differ between the commit that gives the code
// and the one that gives the judges. Either may be the older.
type comparison struct {
	code, judges side
	files        []*file
	movedRust    map[string]bool // see rustMoves
}

type side struct {
	*tree
	*reach
}

// compare takes changes that lead from judges to code.
func (r *Rules) compare(ctx context.Context, code, judges ids.Commit, proofs []string, changes []objects.Change) (*comparison, error) {
	judgesReach, err := r.reachAt(ctx, judges, proofs)
	if err != nil {
		return nil, err
	}
	codeReach, err := r.reachAt(ctx, code, proofs)
	if err != nil {
		return nil, err
	}
	c := &comparison{code: side{newTree(ctx, r.repo, code), codeReach}, judges: side{newTree(ctx, r.repo, judges), judgesReach}}
	for _, change := range changes {
		c.files = append(c.files, &file{comparison: c, Change: change})
	}
	return c, nil
}

func (c *comparison) err() error {
	if err := cmp.Or(c.code.err, c.judges.err); err != nil {
		return fmt.Errorf("finding the files that judge a change: %w", err)
	}
	return nil
}

// checkers returns those that a command runs as of either commit.
func (c *comparison) checkers() []checker {
	var run []checker
	for _, tool := range checkers {
		if c.code.tools[tool.programs[0]] || c.judges.tools[tool.programs[0]] {
			run = append(run, tool)
		}
	}
	return run
}

// file is one path of a comparison. Its old side is that of the judges. Its
// text is read only if a rule asks.
type file struct {
	*comparison
	objects.Change

	// divide sets the rest.
	kind        Kind // "" if nothing that judges differs
	codeDiffers bool
	parts       *splice       // nil if it judges whole
	mixed       *objects.File // nil if code's file stays
}

func (f *file) inCode() bool { return f.NewMode != "" }

func (f *file) inJudges() bool { return f.OldMode != "" }

func (f *file) inBoth() bool { return f.inCode() && f.inJudges() }

func (f *file) codeText() string { return f.text(f.code, f.NewMode) }

func (f *file) judgesText() string { return f.text(f.judges, f.OldMode) }

func (f *file) text(s side, mode string) string {
	if mode == "" || mode == modeSubmodule {
		return ""
	}
	text, _ := s.read(f.Path)
	return text
}

func (f *file) judgeExisted() bool {
	if f.parts != nil {
		return f.parts.ofJudges != ""
	}
	return f.inJudges()
}

var (
	scriptFiles = named("*." + script)
	scriptTests = regexp.MustCompile(`(?m)(^|[^.\w]|\b(t|tap)\.)(describe|suite|it|test|specify|tape)(\.\w+)?\s*\(|(require\(|from )['"]tape?['"]`)
)

func (f *file) hadScriptTests() bool {
	return f.kind == Test && scriptFiles.match(f.Path) && scriptTests.MatchString(productCode(f.Path, f.judgesText()))
}

// divide works out what of the file's difference is judge and what is code.
func (f *file) divide() {
	whole := &objects.File{Path: f.Path, Mode: f.OldMode, ID: f.OldID}
	f.kind = f.wholeKind()
	if f.kind != "" {
		f.mixed = whole
		return
	}
	f.codeDiffers = true
	split := f.splitter()
	switch {
	case split == nil:
		// The judges do not run it, so to them it is code. Were theirs taken, a
		// change could hide any file from them by having a script execute it.
		f.kind = f.code.reach.files[f.Path]
		return
	case f.NewMode == modeLink || f.OldMode == modeLink:
		// What a link leads to would escape the reading of its text.
		f.kind = Settings
		f.mixed = whole
		return
	}
	s := split(f)
	if s.kind == "" {
		return
	}
	f.kind = s.kind
	f.parts = &s
	f.codeDiffers = s.codeDiffers
	f.mixed = whole
	if s.spliced && s.codeDiffers {
		f.mixed = &objects.File{Path: f.Path, Mode: cmp.Or(f.NewMode, f.OldMode), Content: []byte(s.text)}
	}
}

// wholeKind returns the kind of a file that is all judge, or "".
func (f *file) wholeKind() Kind {
	if kind := kindByName(f.Path); kind != "" {
		return kind
	}
	if kind := f.judges.reach.files[f.Path]; kind != "" {
		return kind
	}
	if kind := f.code.reach.files[f.Path]; kind != "" && !f.inJudges() {
		return kind
	}
	for _, tool := range f.checkers() {
		if tool.files.match(f.Path) {
			return Settings
		}
	}
	switch {
	case f.isGoHelper() || f.isRustHelper():
		return Test
	case f.hidesGoTests() || f.shadowsPython() || f.satisfiesTarget():
		return Settings
	}
	return ""
}

// satisfiesTarget reports whether the file makes make take a target for up to date.
func (f *file) satisfiesTarget() bool {
	if f.inJudges() {
		return false
	}
	for p := f.Path; p != "."; p = path.Dir(p) {
		if f.judges.loose[p] {
			return p == f.Path || !f.judges.hasBelow(p, "")
		}
	}
	return false
}

// shadowsPython reports whether Python would load the file in place of one of
// its own modules, or of a source file.
func (f *file) shadowsPython() bool {
	if path.Ext(f.Path) != ".pyc" {
		top := strings.TrimSuffix(strings.TrimPrefix(f.Path, "src/"), "/__init__.py")
		return !f.inBoth() && !strings.Contains(top, "/") && strings.HasSuffix(f.Path, ".py") && runnerModules.match(strings.TrimSuffix(top, ".py"))
	}
	// A cache that a test run left behind is checked against its source, unless its header says otherwise.
	const uncheckedHash = 1
	compiled := cmp.Or(f.codeText(), f.judgesText())
	return path.Base(path.Dir(f.Path)) != "__pycache__" || len(compiled) >= 8 && compiled[4] == uncheckedHash
}
