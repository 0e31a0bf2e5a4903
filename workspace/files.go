package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/workspace/internal/odb"
)

// Files lists a commit's files, symlinks and submodules, in git's order.
func (w *Workspace) Files(ctx context.Context, commit string) (paths []string, err error) {
	trees, err := w.trees(ctx, commit)
	if err != nil {
		return nil, err
	}
	err = w.db.Diff(ctx, "", trees[0], func(c odb.Change) { paths = append(paths, c.Path) })
	return paths, err
}

// ReadFile returns a file's content, or a symlink's target. For a path that is
// neither, the error is [fs.ErrNotExist].
func (w *Workspace) ReadFile(ctx context.Context, commit, name string) ([]byte, error) {
	trees, err := w.trees(ctx, commit)
	if err != nil {
		return nil, err
	}
	e, _, err := w.db.Lookup(ctx, trees[0], path.Clean(name))
	if err != nil {
		return nil, err
	}
	if e.Mode == 0 || e.Mode == odb.Dir || e.Mode == odb.Submodule {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	return w.db.Blob(ctx, e.ID, math.MaxInt64)
}

// Fingerprint digests the paths and contents of the files of commit that match
// one of the doublestar globs, or lie in a folder that does. It needs no
// checkout, and after the first call its cost follows what changed.
func (w *Workspace) Fingerprint(ctx context.Context, commit string, globs []string) (string, error) {
	m := matcher{key: digest(globs...), names: map[string]bool{}}
	for _, glob := range globs {
		glob = path.Clean(glob)
		if glob == "." {
			glob = "*"
		}
		name, anywhere := strings.CutPrefix(glob, "**/")
		switch {
		case !doublestar.ValidatePattern(glob):
			return "", fmt.Errorf("%q is not a valid glob", glob)
		case anywhere && !strings.ContainsAny(name, `/*?[{\`):
			m.names[name] = true
		case anywhere && !strings.Contains(name, "/"):
			m.nameGlobs = append(m.nameGlobs, name)
		default:
			m.pathGlobs = append(m.pathGlobs, glob)
		}
	}
	trees, err := w.trees(ctx, commit)
	if err != nil {
		return "", err
	}
	sum, err := w.fingerprint(ctx, m, "", trees[0])
	return digest(sum), err
}

// matcher is a list of globs, sorted by how much of a path they need to see.
type matcher struct {
	key                  string
	names                map[string]bool
	nameGlobs, pathGlobs []string
}

func (m matcher) matches(prefix, name string) bool {
	matchAny := func(globs []string, s string) bool {
		return slices.ContainsFunc(globs, func(g string) bool { return doublestar.MatchUnvalidated(g, s) })
	}
	return m.names[name] || matchAny(m.nameGlobs, name) || len(m.pathGlobs) > 0 && matchAny(m.pathGlobs, prefix+name)
}

type matchKey struct {
	globs, prefix string
	tree          odb.ID
}

// fingerprint returns "" for a tree in which nothing matches.
func (w *Workspace) fingerprint(ctx context.Context, m matcher, prefix string, tree odb.ID) (string, error) {
	key := matchKey{m.key, prefix, tree}
	if sum, ok := w.matching.Get(key); ok {
		return sum, nil
	}
	entries, err := w.db.Entries(ctx, tree)
	if err != nil {
		return "", err
	}
	var parts []string
	for _, e := range entries {
		if m.matches(prefix, e.Name) {
			parts = append(parts, e.Name, e.Mode.String()+e.ID.String())
		} else if e.Mode == odb.Dir {
			sum, err := w.fingerprint(ctx, m, prefix+e.Name+"/", e.ID)
			if err != nil {
				return "", err
			}
			if sum != "" {
				parts = append(parts, e.Name, sum)
			}
		}
	}
	sum := ""
	if len(parts) > 0 {
		sum = digest(parts...)
	}
	key.tree = odb.ID(strings.Clone(string(tree))) // or the key would hold its parent's whole tree in memory
	w.matching.Put(key, sum, 200+len(prefix))
	return sum, nil
}
