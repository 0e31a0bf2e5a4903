package sandbox

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Trees are the real paths of the user's working trees. A command works on a
// checkout, and nothing that it is given may lead to one of these.
type Trees []string

// FindTrees returns those of paths that are git working trees. One that holds
// the home folder holds the user's toolchains too, and is left out.
func FindTrees(e Environ, paths ...string) (trees Trees) {
	home, _ := resolve(e.Home(""), nil)
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			continue
		}
		path, _ = resolve(path, nil)
		if _, err := os.Lstat(filepath.Join(path, ".git")); err == nil && !within(home, path) && !slices.Contains(trees, path) {
			trees = append(trees, path)
		}
	}
	return trees
}

// Rel returns the path from the root of a tree to what an absolute path leads to.
func (t Trees) Rel(path string) (rel string, ok bool) {
	if len(t) == 0 || !filepath.IsAbs(path) {
		return "", false
	}
	path, _ = resolve(path, nil)
	for _, tree := range t {
		if within(path, tree) {
			return filepath.Join(".", path[len(tree):]), true
		}
	}
	return "", false
}

var (
	// installed matches the variables that say that a toolchain is installed in a folder.
	installed = regexp.MustCompile(`^(VIRTUAL_ENV|CONDA_PREFIX|GOROOT|SDKROOT)$|_(HOME|ROOT|DIR)$`)
	// pathInText matches a path among flags.
	pathInText = regexp.MustCompile(`/[^\s,="']*`)
)

// Redirect changes each path in e that leads into a tree to the same place in
// checkout. A toolchain that is installed in a tree is not in the checkout, so
// its variable is dropped. The certificates that the user trusts stay.
func (t Trees) Redirect(e Environ, checkout string) {
	move := func(path string) string {
		if rel, ok := t.Rel(path); ok {
			return filepath.Join(checkout, rel)
		}
		return path
	}
	for name, value := range e {
		if name == "HOME" || name == "TMPDIR" || authorities.MatchString(name) {
			continue
		}
		if _, ok := t.Rel(value); ok && installed.MatchString(name) {
			delete(e, name)
			continue
		}
		entries := strings.Split(value, ":")
		for i, entry := range entries {
			entries[i] = move(entry)
			if entries[i] == entry {
				entries[i] = pathInText.ReplaceAllStringFunc(entry, move)
			}
		}
		e[name] = strings.Join(entries, ":")
	}
}
