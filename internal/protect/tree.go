package protect

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/mission/ids"
)

// tree reads one commit for the length of one call. After a failure every file
// seems absent, and err has the cause.
type tree struct {
	ctx    context.Context
	repo   repo.Objects
	commit ids.Commit
	err    error
	seen   inputs
	files  []string
}

// inputs are the files that an answer rests on, absent ones too.
type inputs struct {
	files map[string]content
	globs []string
}

type content struct {
	text   string
	exists bool
}

func (in inputs) empty() bool { return len(in.files) == 0 && len(in.globs) == 0 }

func (in inputs) has(file string) bool {
	_, ok := in.files[file]
	return ok || slices.ContainsFunc(in.globs, func(g string) bool { return doublestar.MatchUnvalidated(g, file) })
}

func newTree(ctx context.Context, r repo.Objects, commit ids.Commit) *tree {
	return &tree{ctx: ctx, repo: r, commit: commit, seen: inputs{files: map[string]content{}}}
}

// inherit spares t the reading of what another commit's tree has read, and
// changes did not touch.
func (t *tree) inherit(other inputs, changes []objects.Change) {
	t.seen.files = maps.Clone(other.files)
	for _, c := range changes {
		delete(t.seen.files, c.Path)
	}
}

// read remembers what it returns.
func (t *tree) read(file string) (string, bool) {
	c, ok := t.seen.files[file]
	if !ok {
		c = t.load(file)
		t.seen.files[file] = c
	}
	return c.text, c.exists
}

func (t *tree) load(file string) content {
	if t.err != nil || file == "." {
		return content{}
	}
	data, err := t.repo.ReadFile(t.ctx, t.commit, file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.err = err
	}
	return content{string(data), err == nil}
}

// list costs as much as the repository is large, so only rare cases call it.
func (t *tree) list() []string {
	if t.files == nil && t.err == nil {
		t.files, t.err = t.repo.Files(t.ctx, t.commit)
	}
	return t.files
}

func (t *tree) has(file string) bool { return t.load(file).exists }

// hasBelow reports whether a file in dir, at any depth, has a name that ends in suffix.
func (t *tree) hasBelow(dir, suffix string) bool {
	return slices.ContainsFunc(t.list(), func(file string) bool {
		return strings.HasPrefix(file, dir+"/") && strings.HasSuffix(file, suffix)
	})
}

// expand returns the files that a shell word matches; a plain path stands for itself.
func (t *tree) expand(word string) []string {
	if !isGlob(word) {
		return []string{word}
	}
	t.seen.globs = append(t.seen.globs, word)
	var found []string
	for _, file := range t.list() {
		if file == word || doublestar.MatchUnvalidated(word, file) {
			found = append(found, file)
		}
	}
	return found
}

func isGlob(word string) bool { return strings.ContainsAny(word, "*?[{") }
