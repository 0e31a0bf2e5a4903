package engine

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/shell"
)

// fileReaders are programs that no setting in a repository sways.
var fileReaders = strings.Fields("test [ grep cat cmp diff ls head tail wc sort uniq cut tr stat echo printf true false cd set exit")

// readsFiles reports whether a proof, with the bash scripts that it calls, only
// looks at files; and whether setup on its commit leaves those scripts and programs alone.
func (e *Engine) readsFiles(ctx context.Context, r land.Run) (bool, error) {
	isReader := func(c shell.Call) bool { return slices.Contains(fileReaders, c.Args[0]) }
	calls, unreadable := shell.Calls(e.missions().Reading(r.Proof))
	untouched := "for program in bash sh " + strings.Join(fileReaders, " ") +
		`; do case $(type -P "$program" || true) in ''|/bin/*|/usr/*|/opt/*|/nix/*|/run/*) ;; *) exit 1 ;; esac; done`
	for _, call := range slices.DeleteFunc(calls, isReader) {
		path, isScript := scriptOf(call)
		if !isScript {
			return false, nil
		}
		text, err := e.cfg.Repo.ReadFile(ctx, r.Commit, path)
		if errors.Is(err, fs.ErrNotExist) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		inner, err := shell.Script(string(text), path, call.Dir, nil)
		unreadable = errors.Join(unreadable, err)
		if len(slices.DeleteFunc(inner, isReader)) > 0 {
			return false, nil
		}
		untouched += "; git diff --quiet HEAD -- '" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	}
	if unreadable != nil || len(e.missions().Setting(r.Proof).Setup.Commands) == 0 {
		return unreadable == nil, nil
	}
	r.Proof.Command = untouched
	run, err := e.prover.observe(ctx, r)
	return run.Passed(), err
}

// scriptOf returns the file that `bash FILE` or `./FILE.sh` runs.
func scriptOf(c shell.Call) (string, bool) {
	if shell.IsShell(c.Args[0]) && len(c.Args) > 1 {
		return c.Path(c.Args[1])
	}
	if strings.HasSuffix(c.Args[0], ".sh") && strings.Contains(c.Args[0], "/") {
		return c.Path(c.Args[0])
	}
	return "", false
}
