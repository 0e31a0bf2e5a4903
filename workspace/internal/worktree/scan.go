package worktree

import (
	"bytes"
	"context"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/odb"
)

// MaxFileSize is the largest new file that a snapshot takes.
const MaxFileSize = 2 << 30

// change is a path that differs from the commit. Its Name is the whole path, its
// ID is of the bytes on disk, and it has no mode if the path is gone.
type change struct {
	odb.Entry
	hasCR     bool
	submodule string // the one that it is or is in, if any
	// renormalized says that it is to be stored with LF for each CRLF.
	renormalized bool
	// refusal says why a change that was only told to git cannot be committed. It has no mode then.
	refusal string
}

// found is an untracked path.
type found struct {
	path string
	stat status
}

// scanner finds how the folder differs from its commit.
type scanner struct {
	walker
	t    *Tree
	skip pathSet
	// changed has the folders that may differ from the commit.
	changed folders

	mu        sync.Mutex
	changes   []change
	untracked []found  // not yet known to be ignored or not
	ignored   []string // the topmost such paths
	emptyDirs bool
}

// scan finds the changes outside exclude.
func (t *Tree) scan(ctx context.Context, exclude pathSet) (*scanner, error) {
	return t.scanPast(ctx, exclude, exclude)
}

// scanPast also passes over skip, which holds exclude, but for the files there that were given to git by name.
func (t *Tree) scanPast(ctx context.Context, skip, exclude pathSet) (*scanner, error) {
	s := &scanner{t: t, skip: skip, changed: t.watch.changed()}
	st, err := lstat(unix.AT_FDCWD, t.Dir())
	if err != nil {
		return nil, pathError("read", t.Dir(), err)
	}
	if st.kind() != odb.Dir {
		return nil, fault.Errorf(fault.Code, "the checkout's own folder was removed or replaced")
	}
	if err := s.sweep(ctx, func() error { return s.enter(unix.AT_FDCWD, t.Dir(), "", "", &t.state.root, st) }); err != nil {
		return nil, err
	}
	t.swept += s.swept.Load()
	if err := s.sortUntracked(ctx); err != nil {
		return nil, err
	}
	if s.changed.has(".git") {
		if err := s.addStaged(ctx, exclude); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(s.changes, func(a, b change) int { return strings.Compare(a.Name, b.Name) })
	return s, nil
}

func (s *scanner) enter(parent int, name, prefix, submodule string, n *node, st status) error {
	fd, err := openDir(parent, name, st)
	if err != nil {
		return pathError("open", "./"+prefix, err)
	}
	if n.Mode == odb.Submodule && submodule == "" {
		submodule = strings.TrimSuffix(prefix, "/")
	}
	return s.fork(fd, func() error {
		s.swept.Add(int64(len(n.kids)))
		for i := range n.kids {
			if err := s.tracked(fd, prefix, submodule, &n.kids[i]); err != nil {
				return err
			}
		}
		if st.matches(n.stat, s.t.state.since) && prefix != "" && !s.skip.holds(prefix) {
			return nil
		}
		names, err := list(fd)
		for i := 0; err == nil && i < len(names); i++ {
			// A submodule that was left empty may have got its .git from Setup.
			if n.kid(names[i]) == nil && (!isGitDir(names[i]) || n.tree == "") {
				err = s.other(fd, names[i], prefix+names[i], submodule)
			}
		}
		return pathError("list", "./"+prefix, err)
	})
}

func (s *scanner) tracked(dir int, prefix, submodule string, n *node) error {
	if n.isDir() && isQuiet(s.changed, prefix+n.Name, n) {
		return nil
	}
	st, err := lstat(dir, n.Name)
	if err == nil && !n.isDir() && st.matches(n.stat, s.t.state.since) {
		return nil
	}
	p := prefix + n.Name
	switch kind := st.kind(); {
	case err != nil:
	case n.isDir() && kind == odb.Dir:
		return s.enter(dir, n.Name, p+"/", submodule, n, st)
	case n.isDir() || kind == odb.Dir || kind == 0:
		s.gone(prefix, submodule, n)
		err = s.other(dir, n.Name, p, submodule)
	default:
		err = s.file(dir, n.Name, p, submodule, st, n.Entry)
	}
	return pathError("read", p, err)
}

func (s *scanner) gone(prefix, submodule string, n *node) {
	if n.Mode != odb.Dir {
		s.add(change{Entry: odb.Entry{Name: prefix + n.Name}, submodule: submodule})
		return
	}
	for i := range n.kids {
		s.gone(prefix+n.Name+"/", submodule, &n.kids[i])
	}
}

func (s *scanner) add(c change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.skip.covers(c.Name) {
		s.changes = append(s.changes, c)
	}
}

// file records the file at p, unless it equals old.
func (s *scanner) file(dir int, name, p, submodule string, st status, old odb.Entry) error {
	if err := checkSize(st, old); err != nil {
		return err
	}
	c, err := inspect(s.t.store.DB, dir, name, st)
	if err == nil && (c.ID != old.ID || c.Mode != old.Mode) {
		c.Name = p
		c.submodule = submodule
		s.add(c)
	}
	return err
}

func checkSize(st status, old odb.Entry) error {
	if st.size > MaxFileSize && old.Mode == 0 {
		return fault.Errorf(fault.Code, "it has %d bytes, and the limit for a new file is 2 GiB: remove or ignore it", st.size)
	}
	return nil
}

// other notes an entry that the commit does not have.
func (s *scanner) other(dir int, name, p, submodule string) error {
	st, err := lstat(dir, name)
	if err != nil || st.mode == 0 {
		return err
	}
	if st.kind() == 0 { // git would wait for ever on a FIFO named .gitignore
		return unix.Unlinkat(dir, name, 0)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.skip.covers(p):
	case submodule != "":
		s.ignored = append(s.ignored, p)
	default:
		s.untracked = append(s.untracked, found{p, st})
	}
	return nil
}

// sortUntracked divides the untracked paths into ignored ones and new files. It
// goes a level at a time, so it never enters an ignored folder, and git reads
// rules only in folders that have been listed.
func (s *scanner) sortUntracked(ctx context.Context) error {
	hasRules := s.t.rules.ignores
	for len(s.untracked) > 0 {
		level := s.untracked
		s.untracked = nil
		hasRules = hasRules || slices.ContainsFunc(level, func(f found) bool { return path.Base(f.path) == ignoreFile })
		var ignored map[string]bool
		if hasRules {
			paths := make([]string, len(level))
			for i, f := range level {
				paths[i] = f.path
			}
			var err error
			ignored, err = s.t.checkIgnore(ctx, paths)
			if err != nil {
				return err
			}
		}
		for _, f := range level {
			var err error
			full := filepath.Join(s.t.Dir(), f.path)
			_, holdsSkipped := s.skip[f.path]
			switch {
			case ignored[f.path] && !holdsSkipped:
				s.ignored = append(s.ignored, f.path)
			case len(full) >= unix.PathMax:
				err = fault.Wrap(fault.Code, unix.ENAMETOOLONG)
			case f.stat.kind() == odb.Dir:
				err = s.expand(full, f)
			default:
				err = s.file(unix.AT_FDCWD, full, f.path, "", f.stat, odb.Entry{})
			}
			if err != nil {
				return pathError("read", f.path, err)
			}
			if err := ctx.Err(); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkIgnore returns those of the paths that the folder's rules ignore, tracked or not.
func (t *Tree) checkIgnore(ctx context.Context, paths []string) (map[string]bool, error) {
	var in strings.Builder
	for _, p := range paths {
		in.WriteString("./" + p + "\x00") // or a leading colon would be magic
	}
	out, err := t.git().Input(in.String()).Output(ctx, "check-ignore", "--no-index", "--stdin", "-z")
	if err != nil && !git.Exited(err, 1) {
		return nil, err
	}
	ignored := map[string]bool{}
	for _, p := range git.Fields(out) {
		ignored[strings.TrimPrefix(p, "./")] = true
	}
	return ignored, nil
}

func (s *scanner) expand(full string, f found) error {
	fd, err := openDir(unix.AT_FDCWD, full, f.stat)
	if err != nil {
		return err
	}
	defer closeDir(fd)
	names, err := list(fd)
	s.emptyDirs = s.emptyDirs || len(names) == 0
	for i := 0; err == nil && i < len(names); i++ {
		if !isGitDir(names[i]) {
			err = s.other(fd, names[i], f.path+"/"+names[i], "")
		}
	}
	return err
}

// inspect hashes a file or symlink as it is on disk.
func inspect(db *odb.DB, dir int, name string, st status) (c change, err error) {
	c.Mode = st.kind()
	err = read(dir, name, st, func(size int64, content io.Reader) (err error) {
		c.ID, err = db.Hash("blob", size, io.TeeReader(content, (*crFinder)(&c.hasCR)))
		return err
	})
	return c, err
}

// crFinder becomes true when a carriage return is written to it.
type crFinder bool

func (f *crFinder) Write(p []byte) (int, error) {
	*f = *f || bytes.IndexByte(p, '\r') >= 0
	return len(p), nil
}
