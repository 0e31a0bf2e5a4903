package job

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// pathLine is a folder in a .pth file.
	pathLine = regexp.MustCompile(`(?m)^(/.*?)\r?$`)
	// mappedPackage is a package's folder in the finder that setuptools writes for a flat layout.
	mappedPackage = regexp.MustCompile(`'\w+': '(/[^']+)/[^/']+'`)
)

// editableDirs returns the folders of the user's working tree that a Python
// environment imports from after `pip install -e`, as paths from the tree's root.
// A job must import its checkout's instead, or it would not test its change.
func editableDirs(environment, tree string) (dirs []string) {
	tree, err := filepath.EvalSymlinks(tree)
	if err != nil || !filepath.IsAbs(environment) {
		return nil
	}
	env := os.DirFS(environment)
	collect := func(glob string, folder *regexp.Regexp) {
		files, _ := fs.Glob(env, "lib/python*/site-packages/"+glob)
		for _, file := range files {
			text, _ := fs.ReadFile(env, file)
			for _, match := range folder.FindAllSubmatch(text, -1) {
				dir, _ := filepath.EvalSymlinks(string(match[1]))
				if rel, err := filepath.Rel(tree, dir); err == nil && filepath.IsLocal(rel) && !strings.Contains(rel, "site-packages") {
					dirs = append(dirs, rel)
				}
			}
		}
	}
	collect("*.pth", pathLine)
	collect("__editable__*_finder.py", mappedPackage)
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// pythonPath puts the editable folders of a checkout before a PYTHONPATH.
func (t *toolchains) pythonPath(checkout, rest string) string {
	var dirs []string
	for _, dir := range t.editable {
		dirs = append(dirs, filepath.Join(checkout, dir))
	}
	return strings.TrimSuffix(strings.Join(append(dirs, rest), ":"), ":")
}
