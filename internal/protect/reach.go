package protect

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/internal/shell"
	"github.com/muster/muster/mission/ids"
)

// reach is all that a mission's commands run as of one commit. It does not
// change once follow has returned it.
type reach struct {
	commit ids.Commit
	inputs inputs

	files   map[string]Kind // judges, whole
	tools   map[string]bool // checkers
	scripts map[packageScript]Kind
	makes   map[string]*makeUse // by each file that make reads
	// loose are the paths of make targets that a file of that name would satisfy.
	loose map[string]bool
	// doctests says that the examples in Python docstrings are run.
	doctests bool
	// existing and missing say that a script or target was found, and that one was not.
	existing, missing bool
}

// reachAt returns what the commands run as of commit. The answer for one
// commit holds for the next unless a file that it rests on differs.
func (r *Rules) reachAt(ctx context.Context, commit ids.Commit, proofs []string) (*reach, error) {
	t := newTree(ctx, r.repo, commit)
	if slices.ContainsFunc(proofs, func(p string) bool { return !r.known[p] }) {
		return follow(t, slices.Concat(r.entries, entriesOf(proofs)), r.setup)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.latest; last != nil {
		if last.commit == commit || last.inputs.empty() {
			return last, nil
		}
		// On an error, such as a commit that a rewind dropped, all is read again.
		if changes, err := r.repo.Changes(ctx, last.commit, commit); err == nil {
			if !slices.ContainsFunc(changes, func(c objects.Change) bool { return last.inputs.has(c.Path) }) {
				moved := *last
				moved.commit = commit
				r.latest = &moved
				return r.latest, nil
			}
			t.inherit(last.inputs, changes)
		}
	}
	found, err := follow(t, r.entries, r.setup)
	if err == nil {
		r.latest = found
	}
	return found, err
}

// maxHops bounds a chain of scripts that call each other with ever new arguments.
const maxHops = 16

type follower struct {
	*reach
	tree *tree
	kind Kind // of the scripts that are being found
	seen map[entry]bool
	// visits counts the readings of each script by other scripts.
	visits    map[string]int
	makefiles map[[2]string]*makefile
}

func follow(t *tree, commands, setup []entry) (*reach, error) {
	f := &follower{tree: t, kind: Script, seen: map[entry]bool{}, visits: map[string]int{}, makefiles: map[[2]string]*makefile{}, reach: &reach{
		commit: t.commit, files: map[string]Kind{}, tools: map[string]bool{},
		scripts: map[packageScript]Kind{}, makes: map[string]*makeUse{}, loose: map[string]bool{},
	}}
	for _, e := range commands {
		f.enter(e, 0)
	}
	f.kind = SetupScript
	for _, e := range setup {
		f.enter(e, 0)
	}
	if t.err != nil {
		return nil, fmt.Errorf("reading what the proofs run: %w", t.err)
	}
	f.inputs = t.seen
	return f.reach, nil
}

func (f *follower) mark(file string, kind Kind) {
	if f.files[file] == "" {
		f.files[file] = kind
	}
}

func (f *follower) enter(e entry, hops int) {
	if f.seen[e] || hops > maxHops {
		return
	}
	f.seen[e] = true
	switch e.kind {
	case runsChecker:
		f.tools[e.name] = true
	case runsDoctests:
		f.doctests = true
	case runsPytest:
		f.pytestPlugins(e.dir, " "+strings.Join(split(e.args), " "), hops)
		for _, name := range pytestSettings {
			settings, _ := f.tree.read(path.Join(e.dir, name))
			f.pytestPlugins(e.dir, settings, hops)
		}
	case runsMake:
		f.make(e, hops)
	case runsPackageScript, runsEveryPackageScript:
		f.packageScript(e, hops)
	default:
		for _, file := range f.tree.expand(e.file) {
			f.file(e, file, hops)
		}
	}
}

var (
	shellScript = regexp.MustCompile(`^#!.*\b(ba|da|z|k)?sh\b`)
	installed   = named("node_modules/** {,.}venv/** .tox/**")
	linkTarget  = regexp.MustCompile(`^[\w./-]{1,255}$`)
)

func (f *follower) file(e entry, file string, hops int) {
	text, ok := f.tree.read(file)
	if !ok {
		// A program that a script starts by a bare name is mostly one that it built.
		script := e.kind <= runsShell && !e.guessed && !installed.match(file) && (hops == 0 || path.Ext(file) != "")
		f.missing = f.missing || script
		return
	}
	switch e.kind {
	case namesSetup:
		for _, setup := range setupFiles(text) {
			f.enter(entry{kind: usesSettings, file: path.Join(path.Dir(file), setup)}, hops)
		}
		return
	case usesSettings:
		f.mark(file, Settings)
	case usesExpectation:
		f.mark(file, Fixture)
	default:
		f.mark(file, f.kind)
		f.existing = true
		f.helpers(file, text, hops)
	}
	// A link's content is its target.
	if target := path.Join(path.Dir(file), text); linkTarget.MatchString(text) && !path.IsAbs(text) && !strings.HasPrefix(target, "..") && hops < maxHops {
		linked := e
		linked.guessed = true
		f.file(linked, target, hops+1)
	}
	if e.kind == runsShell || e.kind == runsProgram && (shellScript.MatchString(text) || path.Ext(file) == ".sh") {
		if hops > 0 {
			f.visits[file]++
			if f.visits[file] > 256 {
				return
			}
		}
		f.shell(text, file, e.dir, split(e.args), hops)
	}
}

func (f *follower) shell(text, name, dir string, args []string, hops int) {
	calls, _ := shell.Script(text, name, dir, args)
	for _, call := range calls {
		for _, e := range entries(call) {
			f.enter(e, hops+1)
		}
	}
}

func split(args string) []string {
	if args == "" {
		return nil
	}
	return strings.Split(args, separator)
}
