package worktree

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/attributes"
	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/odb"
)

// Store is the repository that a Tree takes its files from.
type Store struct {
	Name       string // of a tree's folder
	DB         *odb.DB
	Git        git.Cmd // runs on the store
	Attributes attributes.Reader
	Excludes   Excludes
	Config     string // for the throwaway .git
	// Shallow lists the commits whose parents the store lacks.
	Shallow []byte
	// Files holds more files of that .git, such as its refs, by slash path.
	Files map[string][]byte
}

// sameGitDir reports whether both give a commit the same .git.
func (s Store) sameGitDir(other Store) bool {
	return s.Config == other.Config && bytes.Equal(s.Shallow, other.Shallow) && maps.EqualFunc(s.Files, other.Files, bytes.Equal)
}

// Excludes are ignore rules that apply beside those of the folder, which outrank them.
type Excludes struct {
	// File is where they are. It is "" if there are none.
	File string
	// GlobalLines counts its first lines, which are from the user's global file.
	// The rest are from their .git/info/exclude.
	GlobalLines int
}

const alternatesFile = "objects/info/alternates"

// writeGitDirs gives the folder, and each submodule that has files, a .git for its user's sake.
func (t *Tree) writeGitDirs() error {
	t.gitDir = t.store
	err := t.writeGitDir(t.Dir(), t.state.Commit, &t.state.root, t.store.Files)
	t.state.root.each("", func(prefix string, n *node) bool {
		if err == nil && n.Mode == odb.Submodule && n.tree != "" {
			err = t.writeGitDir(filepath.Join(t.Dir(), prefix, n.Name), n.ID, n, nil)
		}
		return true
	})
	return err
}

// moveGitDir brings to the commit a .git that nothing has written to, in a tree with no submodule.
func (t *Tree) moveGitDir() error {
	dir := filepath.Join(t.Dir(), ".git")
	return errors.Join(
		writeInPlace(filepath.Join(dir, "HEAD"), []byte(t.state.Commit.String()+"\n")),
		writeInPlace(filepath.Join(dir, "index"), t.index(&t.state.root)))
}

func (t *Tree) writeGitDir(dir string, commit odb.ID, root *node, more map[string][]byte) error {
	dir = filepath.Join(dir, ".git")
	for _, sub := range []string{"", "hooks", "info", "refs", "objects", "objects/info"} {
		if err := os.Mkdir(filepath.Join(dir, sub), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	files := map[string][]byte{
		"HEAD":         []byte(commit.String() + "\n"),
		"config":       []byte(t.store.Config),
		"index":        t.index(root),
		alternatesFile: []byte(t.store.DB.Dir() + "\n"),
	}
	if len(t.store.Shallow) > 0 {
		files["shallow"] = t.store.Shallow
	}
	for name, data := range more {
		files[name] = data
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777); err != nil {
			return err
		}
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o666); err != nil {
			return err
		}
	}
	return nil
}

// index returns root in version 2 of git's index format. Of each status it has
// the time and size, which are all that core.checkStat=minimal compares and,
// unlike the owner and device, look the same inside a sandbox.
func (t *Tree) index(root *node) []byte {
	const header = 12
	const fixed = 42
	h := t.store.DB.NewHash()
	count := 0
	size := header + h.Size()
	root.each("", func(prefix string, n *node) bool {
		if n.Mode != odb.Dir {
			count++
			size += fixed + len(n.ID) + len(prefix) + len(n.Name) + 8
		}
		return n.Mode == odb.Dir
	})
	be := binary.BigEndian
	data := be.AppendUint32(append(make([]byte, 0, size), "DIRC\x00\x00\x00\x02"...), uint32(count))
	root.each("", func(prefix string, n *node) bool {
		if n.Mode == odb.Dir {
			return true
		}
		start := len(data)
		for _, field := range [...]int64{0, 0, n.stat.mtime / 1e9, n.stat.mtime % 1e9, 0, 0, int64(n.Mode), 0, 0, n.stat.size} {
			data = be.AppendUint32(data, uint32(field))
		}
		data = be.AppendUint16(append(data, n.ID...), uint16(min(len(prefix)+len(n.Name), 0xfff)))
		data = append(append(data, prefix...), n.Name...)
		data = append(data, make([]byte, 8-(len(data)-start)%8)...)
		return false
	})
	h.Write(data)
	return h.Sum(data)
}
