// Package install finds where a program is installed, so that a sandbox can be
// given that and no more.
package install

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Program is an installed program.
type Program struct {
	// Path is where the search found it. Links are not resolved, because a
	// version manager's shim goes by the name that it is run under.
	Path string
	// Read is what it needs to read: itself and the package that it is part of,
	// and the same for its interpreter.
	Read []string
}

// Find looks for name in the absolute folders of path, a PATH list, unless name
// is absolute itself.
func Find(name, path string) (Program, bool) {
	p, ok := locate(name, path)
	if !ok {
		return Program{}, false
	}
	if runner, ok := locate(interpreter(p.Path), path); ok {
		p.Read = append(p.Read, runner.Read...)
	}
	return p, true
}

func locate(name, path string) (Program, bool) {
	dirs := filepath.SplitList(path)
	if strings.Contains(name, "/") {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		candidate := filepath.Join(dir, name)
		if !filepath.IsAbs(candidate) {
			continue
		}
		if info, err := os.Stat(candidate); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			continue
		}
		file, err := filepath.EvalSymlinks(candidate)
		if err != nil {
			continue
		}
		return Program{Path: candidate, Read: append([]string{candidate}, packageOf(file)...)}, true
	}
	return Program{}, false
}

// packageOf returns the folder that holds a program and its dependencies, if any.
func packageOf(file string) []string {
	if before, _, ok := strings.Cut(file, "/node_modules/"); ok {
		return []string{before + "/node_modules"}
	}
	// Outside npm, Codex is NAME-package.json, bin/NAME and the helpers that it starts.
	root := filepath.Dir(filepath.Dir(file))
	if _, err := os.Stat(filepath.Join(root, filepath.Base(file)+"-package.json")); err == nil {
		return []string{root}
	}
	return nil
}

// interpreter returns the program that a script's first line names, or "".
func interpreter(file string) string {
	f, err := os.Open(file)
	if err != nil {
		return ""
	}
	defer f.Close()
	line, _ := bufio.NewReader(io.LimitReader(f, 256)).ReadString('\n')
	line, ok := strings.CutPrefix(line, "#!")
	words := slices.DeleteFunc(strings.Fields(line), func(w string) bool {
		return filepath.Base(w) == "env" || strings.HasPrefix(w, "-")
	})
	if !ok || len(words) == 0 {
		return ""
	}
	return words[0]
}
