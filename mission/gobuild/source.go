package gobuild

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// Source is the main package of a plan.
type Source struct {
	// File is the absolute path of the file that was named.
	File string
	// files are File and its helpers, by absolute path.
	files []string
	// root is the folder of the enclosing go.mod, or "".
	root string
	mod  *modfile.File
}

// Find returns the source of the plan in a file. The other files of its folder
// belong to it unless they are another program's, as they are when one of them
// has a func main, or when a build constraint sets the plan apart.
func Find(file string) (Source, error) {
	file, err := filepath.Abs(file)
	if err == nil {
		file, err = filepath.EvalSymlinks(file)
	}
	if err != nil {
		return Source{}, err
	}
	s := Source{File: file, files: []string{file}}
	dir := filepath.Dir(file)
	if pkg, err := build.ImportDir(dir, 0); err == nil && pkg.IsCommand() && slices.Contains(pkg.GoFiles, filepath.Base(file)) {
		all := inDir(dir, pkg.GoFiles)
		if mains := slices.DeleteFunc(slices.Clone(all), lacksMain); len(mains) == 1 {
			s.files = all
		}
	}
	for ; ; dir = filepath.Dir(dir) {
		path := filepath.Join(dir, "go.mod")
		if data, err := os.ReadFile(path); err == nil {
			s.root = dir
			s.mod, err = modfile.ParseLax(path, data, nil)
			if err == nil && s.mod.Module == nil {
				err = fmt.Errorf("%s names no module", path)
			}
			return s, err
		}
		if dir == filepath.Dir(dir) {
			return s, nil
		}
	}
}

// Files returns the files to give `go run` in a folder.
func (s Source) Files(dir string) []string {
	files := slices.Clone(s.files)
	for i, path := range files {
		if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rel) {
			files[i] = rel
		}
	}
	return files
}

func inDir(dir string, names []string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = filepath.Join(dir, name)
	}
	return paths
}

func lacksMain(path string) bool {
	f, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
	return err == nil && !slices.ContainsFunc(f.Decls, func(d ast.Decl) bool {
		fn, ok := d.(*ast.FuncDecl)
		return ok && fn.Recv == nil && fn.Name.Name == "main"
	})
}

// Digest identifies the plan's files, the packages of its own module that they
// import, and what those embed. It does not cover where they lie, their line
// ends, or the SDK, so neither a move nor an upgrade breaks a resume.
func (s Source) Digest() (string, error) {
	files := map[string]bool{}
	if err := s.collect(s.files, files); err != nil {
		return "", err
	}
	var sums []string
	for path := range files {
		data, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		text := strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
		sums = append(sums, fmt.Sprintf("%x", sha256.Sum256([]byte(text))))
	}
	slices.Sort(sums)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(sums, "\n")))), nil
}

// collect adds some files of one package, and all that they draw in.
func (s Source) collect(paths []string, seen map[string]bool) error {
	if len(paths) == 0 || seen[paths[0]] {
		return nil
	}
	for _, path := range paths {
		seen[path] = true
	}
	only := build.Default
	only.UseAllFiles = true
	only.ReadDir = func(string) (infos []fs.FileInfo, err error) {
		for _, path := range paths {
			info, err := os.Stat(path)
			if err != nil {
				return nil, err
			}
			infos = append(infos, info)
		}
		return infos, nil
	}
	dir := filepath.Dir(paths[0])
	pkg, err := only.ImportDir(dir, 0)
	if err != nil {
		return err
	}
	for _, pattern := range pkg.EmbedPatterns {
		matches, _ := fs.Glob(os.DirFS(dir), strings.TrimPrefix(pattern, "all:"))
		for _, match := range inDir(dir, matches) {
			err := filepath.WalkDir(match, func(path string, d fs.DirEntry, err error) error {
				if err == nil && d.Type().IsRegular() {
					seen[path] = true
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	if s.mod == nil || s.mod.Module.Mod.Path == SDKPath {
		return nil
	}
	for _, path := range pkg.Imports {
		rest, ours := strings.CutPrefix(path+"/", s.mod.Module.Mod.Path+"/")
		if !ours {
			continue
		}
		// A nested module has no such folder here, and counts as a dependency.
		if imported, err := build.ImportDir(filepath.Join(s.root, rest), 0); err == nil {
			if err := s.collect(inDir(imported.Dir, imported.GoFiles), seen); err != nil {
				return err
			}
		}
	}
	return nil
}
