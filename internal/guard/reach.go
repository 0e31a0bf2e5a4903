package guard

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/muster/muster/internal/shell"
	"github.com/muster/muster/mission/ids"
)

// reach is all that a mission's commands run as of one commit. It does not
// change once follow has returned it.
type reach struct {
	commit ids.Commit
	inputs inputs

	files    map[string]string // protected whole: what each is
	commands map[string]bool   // make targets and package scripts, for people
	tools    map[string]bool   // checkers

	scripts    map[packageScript]bool
	makes      []*makeUse
	makeByFile map[[2]string]*makeUse
}

// maxHops bounds a chain of scripts that call each other with ever new arguments.
const maxHops = 16

type follower struct {
	*reach
	tree *tree
	seen map[entry]bool
	// visits counts the readings of each script by other scripts.
	visits map[string]int
}

func follow(t *tree, entries []entry) (*reach, error) {
	f := &follower{tree: t, seen: map[entry]bool{}, visits: map[string]int{}, reach: &reach{
		commit: t.commit, files: map[string]string{}, commands: map[string]bool{}, tools: map[string]bool{},
		scripts: map[packageScript]bool{}, makeByFile: map[[2]string]*makeUse{},
	}}
	for _, e := range entries {
		f.enter(e, 0)
	}
	for _, use := range f.makes {
		use.settle()
	}
	if t.err != nil {
		return nil, fmt.Errorf("reading what the proofs run: %w", t.err)
	}
	f.inputs = t.seen
	return f.reach, nil
}

func (f *follower) enter(e entry, hops int) {
	if f.seen[e] || hops > maxHops {
		return
	}
	f.seen[e] = true
	switch e.kind {
	case runsChecker:
		f.tools[e.name] = true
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
	linkTarget  = regexp.MustCompile(`^[\w./-]{1,255}$`)
)

func (f *follower) file(e entry, file string, hops int) {
	text, ok := f.tree.read(file)
	if !ok {
		return // the unit may write it
	}
	switch e.kind {
	case namesSetup:
		for _, setup := range setupFiles(text) {
			f.enter(entry{kind: usesSettings, file: path.Join(path.Dir(file), setup)}, hops)
		}
		return
	case usesSettings:
		f.files[file] = "loaded by a proof's runner"
	case usesExpectation:
		f.files[file] = "what a proof tests against"
	default:
		f.files[file] = "a script that a proof runs"
	}
	// A link's content is its target.
	if target := path.Join(path.Dir(file), text); linkTarget.MatchString(text) && !path.IsAbs(text) && !strings.HasPrefix(target, "..") && hops < maxHops {
		f.file(e, target, hops+1)
	}
	if e.kind == runsShell || e.kind == runsProgram && (shellScript.MatchString(text) || path.Ext(file) == ".sh") {
		if hops > 0 {
			if f.visits[file]++; f.visits[file] > 256 {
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
