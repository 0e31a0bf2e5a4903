package protect

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Select returns, sorted, the files and folders that a valid glob matches, given the
// paths of a tree's files. A glob that ends in a slash selects every folder that it
// matches, and no file. Any other selects a folder only if it matches nothing inside,
// so that src/** stands for files, and packages/* for folders too.
func Select(glob string, files []string) []string {
	onlyFolders := strings.HasSuffix(glob, "/")
	glob = path.Clean(glob)
	// A name such as app/[id] may be given as it is.
	matches := func(p string) bool { return glob == p || doublestar.MatchUnvalidated(glob, p) }
	// hasMatch holds every folder, and says whether something inside it matches.
	hasMatch := map[string]bool{}
	note := func(p string, matched bool) {
		for dir := path.Dir(p); dir != "."; dir = path.Dir(dir) {
			hasMatch[dir] = hasMatch[dir] || matched
		}
	}
	var selected, folders []string
	for _, file := range files {
		matched := !onlyFolders && matches(file)
		if matched {
			selected = append(selected, file)
		}
		note(file, matched)
	}
	for folder := range hasMatch {
		if matches(folder) {
			folders = append(folders, folder)
		}
	}
	if !onlyFolders {
		for _, folder := range folders {
			note(folder, true)
		}
		folders = slices.DeleteFunc(folders, func(folder string) bool { return hasMatch[folder] })
	}
	return slices.Sorted(slices.Values(append(selected, folders...)))
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`, `,`, `\,`)

// Literal returns the part of a glob that matches only the path.
func Literal(p string) string { return globEscaper.Replace(path.Clean(p)) }
