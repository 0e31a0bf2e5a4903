// Package attributes applies the .gitattributes files of trees in a bare
// repository. Git reads those files from a working tree, so each question gets
// a folder that holds them and nothing else. The repository's settings define
// no driver, so git never runs a program that the attributes name.
package attributes

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"

	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/lfs"
	"github.com/muster/muster/internal/odb"
)

const fileName = ".gitattributes"

// maxFileSize is the size past which git ignores an attributes file.
const maxFileSize = 100 << 20

// Reader reads the attributes of one repository's trees. It is safe for concurrent use.
type Reader struct {
	DB   *odb.DB
	Git  git.Cmd // runs on the repository
	Temp string  // a folder for temporary ones
	// SkippedFilters names the filters whose files may be committed as they are.
	SkippedFilters []string
	// User can put a file under a filter too. It has no other effect.
	User UserFiles
	// LFS has the objects of Git LFS, the one filter that is applied. If it is nil, none is.
	LFS *lfs.Store
}

// UserFiles holds the text of the attributes files that no commit has.
type UserFiles struct {
	// Info is .git/info/attributes, which outranks a tree's files, and Global is
	// core.attributesFile, which they outrank.
	Info, Global string
}

// files maps the path of each attributes file to its content.
type files map[string][]byte

// governing returns the attributes files of tree that can apply to the paths.
func (r Reader) governing(ctx context.Context, tree odb.ID, paths []string) (files, error) {
	found := files{}
	seen := map[string]bool{}
	for _, p := range paths {
		for dir := path.Dir(p); !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			name := path.Join(dir, fileName)
			e, _, err := r.DB.Lookup(ctx, tree, name)
			if err == nil && isFile(e) {
				found[name], err = r.DB.Blob(ctx, e.ID, maxFileSize)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

func isFile(e odb.Entry) bool { return e.Mode == odb.File || e.Mode == odb.Exec }

// within calls use with git in a working tree of just these files, and with an index of its own.
func (r Reader) within(fs files, use func(git.Cmd) error) error {
	temp, err := os.MkdirTemp(r.Temp, "attributes-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp) //nolint:errcheck // GC removes what is left
	dir := filepath.Join(temp, "tree")
	if err := fs.write(dir); err != nil {
		return err
	}
	cmd := r.Git.Setenv("GIT_WORK_TREE="+dir, "GIT_INDEX_FILE="+filepath.Join(temp, "index"))
	cmd.Dir = dir
	return use(cmd)
}

func (fs files) write(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range fs {
		err = errors.Join(err, root.MkdirAll(path.Dir(name), 0o700), root.WriteFile(name, content, 0o600))
	}
	return err
}

// ForMerge calls use with a git that merges the paths by the attributes of
// tree. Conflict markers keep their usual size, by which they are found later.
func (r Reader) ForMerge(ctx context.Context, tree odb.ID, paths []string, use func(git.Cmd) error) error {
	fs, err := r.governing(ctx, tree, paths)
	if err != nil {
		return err
	}
	for name := range fs {
		fs[name] = append(fs[name], "\n* !conflict-marker-size\n"...)
	}
	return r.within(fs, use)
}

// ForIndex calls use with a git whose index holds tree, and which takes the attributes from there.
func (r Reader) ForIndex(ctx context.Context, tree odb.ID, use func(git.Cmd) error) error {
	return r.within(nil, func(cmd git.Cmd) error {
		if _, err := cmd.Output(ctx, "read-tree", tree.String()); err != nil {
			return err
		}
		return use(cmd)
	})
}
