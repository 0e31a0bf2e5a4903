package toolchain

import (
	_ "embed"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/sandbox"
)

var (
	// pathLine is a folder in a .pth file.
	pathLine = regexp.MustCompile(`(?m)^(/.*?)\r?$`)
	// mappedPackage is a package's folder in the finder that setuptools writes for a flat layout.
	mappedPackage = regexp.MustCompile(`'\w+': '(/[^']+)/[^/']+'`)
)

// pythonEnvironments returns the prefixes of the Pythons that a command may run.
func (h *Host) pythonEnvironments() []string {
	env := h.box.Host()
	prefixes := []string{env["VIRTUAL_ENV"], env["CONDA_PREFIX"], h.pythonUser, "/usr/local", filepath.Join(env.Find("python3"), "..", "..")}
	if pyenv := h.box.Env(false)["PYENV_ROOT"]; pyenv != "" {
		for _, version := range glob(pyenv, "versions/*") {
			prefixes = append(prefixes, filepath.Join(pyenv, version))
		}
	}
	// An environment in the working tree is not used.
	return slices.DeleteFunc(prefixes, func(prefix string) bool {
		_, inTree := h.trees.Rel(prefix)
		return inTree || !filepath.IsAbs(prefix)
	})
}

func glob(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // the pattern is well formed
	return names
}

// editableDirs returns the folders of the user's working tree that Python
// environments import from after `pip install -e`, as paths from the tree's root.
// A job must import its checkout's instead, or it would not test its change.
func editableDirs(trees sandbox.Trees, environments []string) (dirs []string) {
	collect := func(prefix, pattern string, folder *regexp.Regexp) {
		for _, file := range glob(prefix, "lib/python*/*-packages/"+pattern) {
			text, _ := os.ReadFile(filepath.Join(prefix, file))
			for _, match := range folder.FindAllSubmatch(text, -1) {
				if rel, ok := trees.Rel(string(match[1])); ok {
					dirs = append(dirs, rel)
				}
			}
		}
	}
	for _, prefix := range environments {
		collect(prefix, "*.pth", pathLine)
		collect(prefix, "__editable__*_finder.py", mappedPackage)
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// hookFolder, in the home folder, holds a module that Python runs as it starts.
const hookFolder = ".muster/python"

//go:embed sitecustomize.py
var hook []byte

// furnishHook hides the working tree from Python. Without a sandbox, it would
// find there a module that a change has removed from the checkout.
func (j Job) furnishHook(home *os.Root) error {
	if len(j.Host.editable) == 0 {
		return nil
	}
	// The job's own folders may lie in the working tree too.
	folders := map[string][]string{"hidden": j.Host.trees, "own": {j.Checkout.Inside, j.Home.Inside, j.Temp}}
	text, _ := json.Marshal(folders) // strings always marshal
	return errors.Join(writeFile(home, hookFolder+"/sitecustomize.py", hook, 0o600), writeFile(home, hookFolder+"/folders.json", text, 0o600))
}

func (j Job) importFromCheckout(env sandbox.Environ) {
	if len(j.Host.editable) == 0 {
		return
	}
	dirs := []string{j.inHome(hookFolder)}
	for _, dir := range j.Host.editable {
		if !strings.Contains(dir, "site-packages") {
			dirs = append(dirs, path.Join(j.Checkout.Inside, dir))
		}
	}
	prepend(env, "PYTHONPATH", dirs...)
}
