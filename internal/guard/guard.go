package guard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/mission/ids"
)

// Repo reads commits. [*workspace.Workspace] is one.
type Repo interface {
	Files(ctx context.Context, commit ids.Commit) ([]string, error)
	ReadFile(ctx context.Context, commit ids.Commit, path string) ([]byte, error)
	Changes(ctx context.Context, from, to ids.Commit) ([]objects.Change, error)
}

// Rules judges the changes of one mission's units. It is safe for concurrent use.
type Rules struct {
	repo    Repo
	protect []string
	known   map[string]bool // the mission's commands
	entries []entry

	mu     sync.Mutex
	latest *reach
}

// New returns the rules for a mission. commands are all of its proofs and
// guards, since a unit must not disarm another's either. protect holds more
// globs that no unit may change.
func New(repo Repo, commands, protect []string) *Rules {
	r := &Rules{repo: repo, protect: protect, known: map[string]bool{}}
	var distinct []string
	for _, command := range commands {
		if !r.known[command] {
			r.known[command], distinct = true, append(distinct, command)
		}
	}
	r.entries = entriesOf(distinct)
	return r
}

// Unit is what the rules need to know of a unit.
type Unit struct {
	// Prompt is false for a command, which only Paths and Protect bind.
	Prompt bool
	Proofs []string
	// Paths are the globs that it may change; none means all. Unprotect lifts
	// every other rule from the files that it matches.
	Paths, Unprotect []string
}

// Violation is a change that the unit may not make.
type Violation struct {
	Path string `json:"path"`
	// Why reads on from the path: "is an existing test, and was deleted".
	Why string `json:"why"`
}

func (v Violation) String() string { return v.Path + " " + v.Why }

// Finding is the verdict on a change.
type Finding struct {
	// Violations has at most one entry for a path, in the order of the changes.
	Violations []Violation `json:"violations,omitempty"`
	// Tests are the allowed paths whose change is only tests or their support.
	Tests []string `json:"tests,omitempty"`
	// Inline are source files that gained tests beside other code, so that the
	// tests cannot be run without it.
	Inline []string `json:"inline,omitempty"`
	// Other says that a path outside Tests changed too.
	Other bool `json:"other,omitempty"`
}

// Check judges changes, which lead from the commit that the worker started on
// to its snapshot. It fails only if the repository cannot be read.
func (r *Rules) Check(ctx context.Context, u Unit, from, to ids.Commit, changes []objects.Change) (Finding, error) {
	var f Finding
	j := &judge{from: newTree(ctx, r.repo, from), to: newTree(ctx, r.repo, to), makes: map[*makeUse]string{}}
	if u.Prompt && len(changes) > 0 {
		var err error
		if j.reach, err = r.reachAt(ctx, from, u.Proofs); err != nil {
			return Finding{}, err
		}
	}
	for _, c := range changes {
		e := &edit{judge: j, Change: c, test: isTest(c.Path)}
		why, lifted := "", matchAny(u.Unprotect, c.Path)
		switch {
		case len(u.Paths) > 0 && !matchAny(u.Paths, c.Path):
			why = "is outside the unit's paths (" + brief(u.Paths) + ")"
		case lifted:
		case matchAny(r.protect, c.Path):
			why = "is protected by the plan"
		case u.Prompt:
			why = e.offence()
		}
		if why != "" {
			f.Violations = append(f.Violations, Violation{c.Path, why})
		}
		tests, other := e.touches()
		f.Other = f.Other || other
		if why == "" && tests && other {
			f.Inline = append(f.Inline, c.Path)
		} else if why == "" && tests {
			f.Tests = append(f.Tests, c.Path)
		}
	}
	for _, t := range []*tree{j.from, j.to} {
		if t.err != nil {
			return Finding{}, fmt.Errorf("checking protected files: %w", t.err)
		}
	}
	return f, nil
}

// reachAt returns what the commands run as of commit. The answer for one
// commit holds for the next unless a file that it rests on differs.
func (r *Rules) reachAt(ctx context.Context, commit ids.Commit, proofs []string) (*reach, error) {
	if slices.ContainsFunc(proofs, func(p string) bool { return !r.known[p] }) {
		return follow(newTree(ctx, r.repo, commit), slices.Concat(r.entries, entriesOf(proofs)))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	t := newTree(ctx, r.repo, commit)
	if last := r.latest; last != nil {
		if last.commit == commit || last.inputs.empty() {
			return last, nil
		}
		// On an error, such as a commit that a rewind dropped, all is read again.
		if changes, err := r.repo.Changes(ctx, last.commit, commit); err == nil {
			if !slices.ContainsFunc(changes, func(c objects.Change) bool { return last.inputs.has(c.Path) }) {
				moved := *last
				moved.commit, r.latest = commit, &moved
				return r.latest, nil
			}
			t.inherit(last.inputs, changes)
		}
	}
	found, err := follow(t, r.entries)
	if err == nil {
		r.latest = found
	}
	return found, err
}

// brief joins the first few items.
func brief(items []string) string {
	const most, longest = 12, 120
	shown := make([]string, 0, most+1)
	for _, item := range items[:min(len(items), most)] {
		if len(item) > longest {
			item = strings.ToValidUTF8(item[:longest], "") + "…"
		}
		shown = append(shown, item)
	}
	if len(items) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(shown, ", ")
}
