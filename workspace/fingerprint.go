package workspace

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/internal/odb"
)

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
	root, err := w.db.ParseTree(ctx, commit)
	if err != nil {
		return "", err
	}
	sum, err := w.fingerprint(ctx, m, "", root)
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
