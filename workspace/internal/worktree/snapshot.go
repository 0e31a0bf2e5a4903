package worktree

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/attributes"
	"github.com/muster/muster/internal/odb"
)

// likeGitDir matches the paths that some file system would take for a .git.
var likeGitDir = regexp.MustCompile(`(?i)(^|[/\\])(\.git|git~1)[. ]*($|[/\\:])`)

// Snapshot stores the folder's files and returns their tree. It first gives
// each changed file to check, if that is not nil.
func (t *Tree) Snapshot(ctx context.Context, exclude []string, check func(path string, content io.Reader) error) (odb.ID, error) {
	s, err := t.scanPast(ctx, newPathSet(exclude, t.state.kept), newPathSet(exclude))
	if err != nil {
		return "", err
	}
	changes := slices.DeleteFunc(s.changes, t.onlyBySetup)
	edits := make([]odb.Entry, len(changes))
	for i, c := range changes {
		if c.refusal != "" {
			return "", fault.Errorf(fault.Code, "%s", c.refusal)
		}
		if c.submodule != "" {
			return "", fault.Errorf(fault.Code, "%s is in the submodule %s, whose files cannot be changed from this repository", c.Name, c.submodule)
		}
		if c.Mode != 0 && (likeGitDir.MatchString(c.Name) || c.Mode == odb.Symlink && strings.EqualFold(filepath.Base(c.Name), ".gitmodules")) {
			return "", fault.Errorf(fault.Code, "git would refuse to check out %q: rename or remove it", c.Name)
		}
		edits[i] = c.Entry
		if c.Mode != 0 && check != nil {
			if err := t.read(ctx, c.Name, func(_ int64, content io.Reader) error { return check(c.Name, content) }); err != nil {
				return "", err
			}
		}
	}

	convert := t.mayConvert(changes)
	forGit := map[string]*odb.Entry{}
	for i := range edits {
		switch e := &edits[i]; {
		case e.Mode == 0:
		case changes[i].renormalized:
			e.ID, err = t.withoutCR(ctx, e.Name, t.store.DB.Write)
		case convert && e.Mode != odb.Symlink:
			forGit[e.Name] = e
		default:
			err = t.read(ctx, e.Name, func(size int64, content io.Reader) (err error) {
				e.ID, err = t.store.DB.Write("blob", size, content)
				return err
			})
		}
		if err != nil {
			return "", err
		}
	}
	if len(forGit) > 0 {
		start := time.Now()
		if err := t.convertIn(ctx, forGit); err != nil {
			return "", err
		}
		if err := t.store.DB.Adopt(start); err != nil {
			return "", err
		}
	}
	return t.edit(ctx, edits)
}

// edit returns the commit's tree with the edits, unless that puts raw content under a filter.
func (t *Tree) edit(ctx context.Context, edits []odb.Entry) (odb.ID, error) {
	tree, err := t.store.DB.Edit(ctx, t.state.root.ID, edits)
	if err != nil {
		return "", err
	}
	err = t.store.Attributes.CheckFilters(ctx, t.state.root.ID, tree)
	if _, refused := errors.AsType[attributes.FilterError](err); refused {
		return "", fault.Wrap(fault.Code, err)
	}
	return tree, err
}

func (t *Tree) read(ctx context.Context, path string, use func(size int64, content io.Reader) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	full := filepath.Join(t.Dir(), path)
	st, err := lstat(unix.AT_FDCWD, full)
	if err != nil {
		return pathError("read", path, err)
	}
	return read(unix.AT_FDCWD, full, st, use)
}
