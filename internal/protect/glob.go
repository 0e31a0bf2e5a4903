package protect

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// CheckGlob says why glob cannot name files of a repository. A glob is a slash
// path from the root with *, **, ?, [a-z] and {a,b}. One that matches a folder
// covers all below it.
func CheckGlob(glob string) error {
	switch {
	case strings.TrimSpace(glob) == "":
		return errors.New("a glob is empty: give a path from the repository's root, such as src/**")
	case strings.HasPrefix(glob, "/"):
		return fmt.Errorf("glob %q is absolute: give it from the repository's root", glob)
	case strings.HasPrefix(glob, "!"):
		return fmt.Errorf("glob %q: negation is not supported: list the paths that are meant", glob)
	case slices.Contains(strings.Split(glob, "/"), ".."):
		return fmt.Errorf(`glob %q holds "..": give it from the repository's root`, glob)
	case strings.Contains(glob, "\x00") || !doublestar.ValidatePattern(glob):
		return fmt.Errorf("glob %q is malformed: close each [ and {, or escape it with a backslash", glob)
	}
	return nil
}

// Lock returns the file or folder that holds all that glob can match, or "."
// for the whole repository.
func Lock(glob string) string {
	glob = path.Clean(glob)
	if i := strings.IndexAny(glob, `*?[{\`); i >= 0 {
		return path.Dir(glob[:i] + "x")
	}
	return glob
}

// matchAny reports whether one of a plan's globs covers file.
func matchAny(globs []string, file string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		glob = path.Clean(glob)
		for p := file; p != "." && p != "/"; p = path.Dir(p) {
			// A name such as app/[id] may be given as it is.
			if glob == p || doublestar.MatchUnvalidated(glob, p) {
				return true
			}
		}
		return glob == "."
	})
}

// names are a convention's globs, in lower case because some file systems
// ignore it. Each matches at any depth.
type names []string

func named(list string) names { return strings.Fields(list) }

func (n names) match(file string) bool {
	file = strings.ToLower(file)
	base := path.Base(file)
	return slices.ContainsFunc(n, func(glob string) bool {
		if strings.Contains(glob, "/") {
			// "x/**" would also match a file that is called x.
			if strings.HasSuffix(glob, "/**") {
				glob += "/*"
			}
			return doublestar.MatchUnvalidated("**/"+glob, file)
		}
		return doublestar.MatchUnvalidated(glob, base)
	})
}
