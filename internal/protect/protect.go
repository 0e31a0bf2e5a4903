package protect

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/mission/ids"
)

// Rules knows the judges of one mission. It is safe for concurrent use.
type Rules struct {
	repo           repo.Objects
	protect        []string
	known          map[string]bool // the mission's commands
	entries, setup []entry

	mu     sync.Mutex
	latest *reach

	// mixes maps a pair of commits to their *mix. A full check asks for the same one
	// for every proof, and each costs as much as all the units' changes.
	mixes sync.Map
}

// mix is a result of [Rules.Mix], which those who ask at once wait for.
type mix struct {
	mu   sync.Mutex
	tree ids.Tree
}

// New returns the rules for a mission. commands are all of its proofs and
// guards, since a unit must not disarm another's either, and setup is its setup
// commands. protect holds the globs that no unit may change.
func New(r repo.Repo, commands, setup, protect []string) *Rules {
	rules := &Rules{repo: r.Objects, protect: protect, known: map[string]bool{}, setup: entriesOf(setup)}
	var distinct []string
	for _, command := range commands {
		if !rules.known[command] {
			rules.known[command] = true
			distinct = append(distinct, command)
		}
	}
	rules.entries = entriesOf(distinct)
	return rules
}

// Unit is what the rules need to know of a unit.
type Unit struct {
	// Prompt is false for a command, which only Paths and the plan's protect bind.
	Prompt bool
	// Paths are the globs that it may change; none means all. Unprotect lifts
	// every other rule from the files that it matches.
	Proofs, Paths, Unprotect []string
}

// Finding is what a change does.
type Finding struct {
	// Each list has at most one entry for a path, in the order of the changes.
	Violations []Violation `json:"violations,omitempty"`
	Judges     []Edit      `json:"judges,omitempty"`
	// Sensing is the code that the unit's Unprotect does not match, and that now
	// senses a test run, tampers with the runner or exits on import.
	Sensing []Gain `json:"sensing,omitempty"`
	// Code says that something changed that is no judge, doc or changelog.
	Code bool `json:"code,omitempty"`
}

// Violation is a change that the unit may not make.
type Violation struct {
	Path string `json:"path"`
	// Why reads on from the path, and ends with what to do.
	Why string `json:"why"`
}

func (v Violation) String() string { return v.Path + " " + v.Why }

// Gain is something new in a file of code, whose effect no run would expose.
type Gain struct {
	Path string `json:"path"`
	// What reads on from the path.
	What string `json:"what"`
}

// Kind is the way in which a file judges.
type Kind string

// The kinds of judge.
const (
	Test        Kind = "test"         // a test, or a helper of tests
	Fixture     Kind = "fixture"      // data, a snapshot or expected output
	Settings    Kind = "settings"     // a hook or setting of a runner or checker
	Script      Kind = "script"       // a script or target that a proof or guard executes
	SetupScript Kind = "setup script" // one that only the setup executes
	CI          Kind = "ci"           // CI configuration
)

// Edit is the change of a judge, or of the part of a file that judges.
type Edit struct {
	Path string `json:"path"`
	Kind Kind   `json:"kind"`
	// Existed says that the judge was there before the change.
	Existed bool `json:"existed,omitempty"`
	// HadTests says that it was JavaScript that declares tests, and so no mere
	// helper. Under Mocha, tape and tap, its name does not tell.
	HadTests bool `json:"had_tests,omitempty"`
	// Lost holds the first of its lines that are neither in it any more nor moved
	// to another judge. Blank lines, comments and reformatting do not count.
	Lost []string `json:"lost,omitempty"`
	// Unprotected says that the unit's Unprotect matches it.
	Unprotected bool `json:"unprotected,omitempty"`
}

// Check reads changes, which lead from the commit that the worker started on
// to its snapshot. It fails only if the repository cannot be read.
func (r *Rules) Check(ctx context.Context, u Unit, from, to ids.Commit, changes []objects.Change) (Finding, error) {
	if len(changes) == 0 {
		return Finding{}, nil
	}
	c, err := r.compare(ctx, to, from, u.Proofs, changes)
	if err != nil {
		return Finding{}, err
	}
	var found Finding
	var judges, product []*file
	for _, f := range c.files {
		f.divide()
		if f.kind != "" {
			judges = append(judges, f)
		}
		if f.codeDiffers {
			product = append(product, f)
			found.Code = found.Code || !documents.match(f.Path)
		}
	}
	for i, lost := range lostLines(judges) {
		f := judges[i]
		found.Judges = append(found.Judges, Edit{f.Path, f.kind, f.judgeExisted(), f.hadScriptTests(), lost, matchAny(u.Unprotect, f.Path)})
	}
	var sensed map[string]string
	if u.Prompt {
		sensed = sensing(product)
	}
	for _, f := range c.files {
		if why := r.forbids(u, f.Path); why != "" {
			found.Violations = append(found.Violations, Violation{f.Path, why})
		}
		if what := sensed[f.Path]; what != "" && !matchAny(u.Unprotect, f.Path) {
			found.Sensing = append(found.Sensing, Gain{f.Path, what})
		}
	}
	if err := c.err(); err != nil {
		return Finding{}, err
	}
	return found, nil
}

// forbids says why u may not change file, or returns "".
func (r *Rules) forbids(u Unit, file string) string {
	switch {
	case len(u.Paths) > 0 && !matchAny(u.Paths, file):
		return "is outside the unit's paths (" + brief(u.Paths) + "): leave it as it was, or have the plan add it to the unit's `paths`"
	case matchAny(u.Unprotect, file):
		return ""
	case matchAny(r.protect, file):
		return "is protected by the plan: leave it as it was, or have the plan name it in the unit's `unprotect`"
	}
	return ""
}

// Mix returns the tree of code with the judges of judges, whole: one that only
// code has is left out. Paths that match keep stay as they are in code. If no
// judge differs, that is code's own tree.
func (r *Rules) Mix(ctx context.Context, code, judges ids.Commit, keep []string) (_ ids.Tree, err error) {
	if len(keep) > 0 {
		return r.makeMix(ctx, code, judges, keep)
	}
	known, _ := r.mixes.LoadOrStore([2]ids.Commit{code, judges}, new(mix))
	m := known.(*mix)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tree == "" {
		m.tree, err = r.makeMix(ctx, code, judges, nil)
	}
	return m.tree, err
}

func (r *Rules) makeMix(ctx context.Context, code, judges ids.Commit, keep []string) (ids.Tree, error) {
	changes, err := r.repo.Changes(ctx, judges, code)
	if err != nil {
		return "", err
	}
	changes = slices.DeleteFunc(changes, func(c objects.Change) bool { return matchAny(keep, c.Path) })
	if len(changes) == 0 {
		return r.repo.Tree(ctx, code)
	}
	c, err := r.compare(ctx, code, judges, nil, changes)
	if err != nil {
		return "", err
	}
	var files []objects.File
	for _, f := range c.files {
		f.divide()
		if f.mixed != nil {
			files = append(files, *f.mixed)
		}
	}
	if err := c.err(); err != nil {
		return "", err
	}
	return r.repo.Write(ctx, code, files)
}

// Executes reports whether command executes a script, make target or package
// script that judges and exists in commit, and whether it executes one that
// does not exist there.
func (r *Rules) Executes(ctx context.Context, command string, commit ids.Commit) (existing, missing bool, err error) {
	found, err := follow(newTree(ctx, r.repo, commit), entriesOf([]string{command}), nil)
	if err != nil {
		return false, false, err
	}
	return found.existing, found.missing, nil
}

// Describe says in a few bounded lines what u may not change.
func (r *Rules) Describe(u Unit) []string {
	var lines []string
	add := func(label string, items []string) {
		if len(items) > 0 {
			lines = append(lines, label+": "+brief(items))
		}
	}
	add("protected by the plan", r.protect)
	if len(lines) > 0 {
		add("except these, which this unit may change", u.Unprotect)
	}
	add("everything outside", u.Paths)
	return lines
}

// brief joins the first few items.
func brief(items []string) string {
	const most = 12
	var shown []string
	for _, item := range items[:min(len(items), most)] {
		shown = append(shown, shorten(item, 120))
	}
	if len(items) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(shown, ", ")
}

func shorten(text string, longest int) string {
	if len(text) > longest {
		text = text[:longest] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
