package toolchain

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/sandbox"
)

// shadowPrograms, in the home folder, comes before the user's folders on PATH.
const shadowPrograms = ".muster/bin"

// linkedPrograms returns the programs on PATH that are links into the user's
// working tree, as `npm link` makes them, each with its path from the tree's root.
func linkedPrograms(host sandbox.Environ, trees sandbox.Trees) map[string]string {
	programs := map[string]string{}
	for _, dir := range filepath.SplitList(host["PATH"]) {
		_, inTree := trees.Rel(dir)
		if inTree || !filepath.IsAbs(dir) || slices.Contains([]string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}, dir) {
			continue // the system's folders are large, and only its packages write to them
		}
		entries, _ := os.ReadDir(dir) // what cannot be listed has no programs for us
		for _, entry := range entries {
			if entry.Type()&fs.ModeSymlink == 0 {
				continue
			}
			link := filepath.Join(dir, entry.Name())
			if rel, ok := trees.Rel(link); ok && host.Find(entry.Name()) == link {
				programs[entry.Name()] = rel
			}
		}
	}
	return programs
}

// shadowLinkedPrograms makes those programs run from the checkout. A link would
// not do: if the checkout lacked the file, the search would go on along PATH.
func (j Job) shadowLinkedPrograms(home *os.Root) (err error) {
	for name, rel := range j.Host.linked {
		quoted := "'" + strings.ReplaceAll(path.Join(j.Checkout.Inside, rel), "'", `'\''`) + "'"
		err = errors.Join(err, writeFile(home, path.Join(shadowPrograms, name), []byte("#!/bin/sh\nexec "+quoted+" \"$@\"\n"), 0o700))
	}
	return err
}
