package worktree

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/odb"
)

// CopyChanges returns a tree in the empty folder slot whose [Tree.Snapshot] is
// what this one's would be now. It is good for nothing else but [Tree.Ignored].
//
// It is for a folder whose user is still at work. A snapshot of that could be
// led outside by a link made half-way, or store other bytes than it checked.
// This only reads the folder, and never runs git on it. The copy has the files
// that may differ, git's rules, and an empty stand-in for each ignored path.
func (t *Tree) CopyChanges(ctx context.Context, slot string, exclude []string) (*Tree, error) {
	dest := &Tree{store: t.store, slot: slot, state: t.state, rules: t.rules, bySetup: maps.Clone(t.bySetup)}
	dest.state.kept = slices.Clone(t.state.kept)
	if err := os.MkdirAll(dest.Dir(), 0o700); err != nil {
		return nil, err
	}
	from, err := os.OpenRoot(t.Dir())
	if err != nil {
		return nil, err
	}
	defer from.Close()
	to, err := os.OpenRoot(dest.Dir())
	if err != nil {
		return nil, err
	}
	defer to.Close()
	c := &copier{dest: dest, from: from, to: to, skip: newPathSet(exclude, t.state.kept)}
	if err := c.trackedFolder(ctx, ".", &t.state.root, false); err != nil {
		return nil, err
	}
	if err := c.newPaths(ctx); err != nil {
		return nil, err
	}
	return dest, c.stagedFiles(ctx, newPathSet(exclude))
}

// copier fills the folder of dest. An unchanged file is not copied: it becomes
// one of dest's kept paths, which a snapshot passes over.
type copier struct {
	dest      *Tree
	from, to  *os.Root
	skip      pathSet
	untracked []found // not yet known to be ignored or not
}

// inFolder calls use with a descriptor of a folder of the original.
func (c *copier) inFolder(p string, use func(dir int) error) error {
	folder, err := c.from.OpenFile(p, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer folder.Close()
	return use(int(folder.Fd()))
}

// eachEntry visits all that is in a folder of the original, but for a .git.
func (c *copier) eachEntry(p string, visit func(dir int, f found) error) error {
	return c.inFolder(p, func(dir int) error {
		names, err := list(dir)
		if err != nil {
			return pathError("list", p, err)
		}
		for _, name := range slices.DeleteFunc(names, isGitDir) {
			f := found{path: path.Join(p, name)}
			f.stat, err = lstat(dir, name)
			if err == nil && f.stat.kind() != 0 {
				err = visit(dir, f)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *copier) trackedFolder(ctx context.Context, p string, n *node, inSubmodule bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if n.Mode == odb.Submodule {
		inSubmodule = true
		if err := c.write(p+"/.git/HEAD", gitDirOf(c.from, p).head()); err != nil {
			return err
		}
	}
	return c.eachEntry(p, func(dir int, f found) error {
		kid := n.kid(path.Base(f.path))
		isFolder := f.stat.kind() == odb.Dir
		switch {
		case kid == nil || kid.isDir() != isFolder:
			if inSubmodule {
				return nil
			}
			return c.noteUntracked(dir, f)
		case isFolder:
			return c.trackedFolder(ctx, f.path, kid, inSubmodule)
		case f.stat.matches(kid.stat, c.dest.state.since) || c.skip.covers(f.path):
			c.dest.state.kept = append(c.dest.state.kept, f.path)
			if !holdsRules(f) {
				return nil
			}
		}
		return c.file(dir, f)
	})
}

func holdsRules(f found) bool {
	name := path.Base(f.path)
	return f.stat.kind() != odb.Dir && (name == ignoreFile || name == attributesFile)
}

func (c *copier) noteUntracked(dir int, f found) error {
	switch {
	case holdsRules(f):
		return c.newFile(dir, f)
	case c.skip.covers(f.path):
		return nil
	}
	c.untracked = append(c.untracked, f)
	if f.stat.kind() == odb.Dir { // git must see what kind it is
		return c.to.MkdirAll(f.path, 0o700)
	}
	return c.write(f.path, "")
}

// newPaths copies the untracked files that are not ignored, a level at a time, so that it enters no ignored folder.
func (c *copier) newPaths(ctx context.Context) error {
	for len(c.untracked) > 0 {
		level := c.untracked
		c.untracked = nil
		paths := make([]string, len(level))
		for i, f := range level {
			paths[i] = f.path
		}
		ignored, err := c.dest.checkIgnore(ctx, paths)
		if err != nil {
			return err
		}
		for _, f := range level {
			switch {
			case ignored[f.path] && !c.skip.holds(f.path):
			case f.stat.kind() == odb.Dir:
				err = c.eachEntry(f.path, c.noteUntracked)
			default:
				err = c.inFolder(path.Dir(f.path), func(dir int) error { return c.newFile(dir, f) })
			}
			if err := errors.Join(err, ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

// stagedFiles copies git's index, and the files that differ there, ignored or not.
func (c *copier) stagedFiles(ctx context.Context, exclude pathSet) error {
	own := userGit{c.from, ".git"}
	for name, content := range map[string]string{"HEAD": own.head(), "index": own.read("index"), alternatesFile: own.read(alternatesFile)} {
		if err := c.write(".git/"+name, content); err != nil {
			return err
		}
	}
	g := stager{scanner: &scanner{t: c.dest}, root: c.to, at: map[string]int{}}
	for _, e := range g.readIndex(ctx) {
		if !filepath.IsLocal(e.path) || likeGitDir.MatchString(e.path) || exclude.covers(e.path) || !c.isPlainFolder(path.Dir(e.path)) {
			continue
		}
		err := c.inFolder(path.Dir(e.path), func(dir int) error {
			st, err := lstat(dir, path.Base(e.path))
			if err != nil || st.kind() == 0 || st.kind() == odb.Dir {
				return err
			}
			if err := checkSize(st, e.old); err != nil {
				return pathError("read", e.path, err)
			}
			return c.file(dir, found{e.path, st})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// isPlainFolder reports whether the original has a folder at p, with no link on the way.
func (c *copier) isPlainFolder(p string) bool {
	for ; p != "."; p = path.Dir(p) {
		info, err := c.from.Lstat(p)
		if err != nil || !info.IsDir() {
			return false
		}
	}
	return true
}

func (c *copier) newFile(dir int, f found) error {
	if err := checkSize(f.stat, odb.Entry{}); err != nil {
		return pathError("read", f.path, err)
	}
	return c.file(dir, f)
}

// file copies a file or a link, in place of any stand-in.
func (c *copier) file(dir int, f found) error {
	if err := errors.Join(c.to.MkdirAll(path.Dir(f.path), 0o700), c.to.RemoveAll(f.path)); err != nil {
		return err
	}
	readable := f.stat
	readable.mode |= 0o400 // or read would change the mode of whatever is there by then
	err := read(dir, path.Base(f.path), readable, func(size int64, content io.Reader) error {
		if f.stat.kind() == odb.Symlink {
			target, _ := io.ReadAll(content) // it is in memory
			return c.to.Symlink(string(target), f.path)
		}
		out, err := c.to.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, os.FileMode(0o600|f.stat.mode&0o111))
		if err != nil {
			return err
		}
		_, err = io.CopyN(out, content, size)
		return errors.Join(err, out.Close())
	})
	if err != nil {
		return pathError("read", f.path, err)
	}
	return c.keepSetupStatus(f)
}

// keepSetupStatus has the copy of a file that only Setup wrote count as such.
func (c *copier) keepSetupStatus(f found) (err error) {
	made, ok := c.dest.bySetup[f.path]
	f.stat.ctime = made.stat.ctime
	if !ok || f.stat != made.stat {
		return nil
	}
	made.stat, err = lstat(unix.AT_FDCWD, filepath.Join(c.dest.Dir(), f.path))
	c.dest.bySetup[f.path] = made
	return err
}

func (c *copier) write(p, content string) error {
	if err := c.to.MkdirAll(path.Dir(p), 0o700); err != nil {
		return err
	}
	return c.to.WriteFile(p, []byte(content), 0o600)
}
