package worktree

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/odb"
)

var errNoCopy = errors.New("what Setup made cannot be copied")

// adopt copies what it may have of another tree's run into this one, which was just reset
// and holds no Setup. The other may be in use: only what its seal lists is taken,
// and each file must still have its sealed status once it has been read. After an
// error the tree holds anything.
func (t *Tree) adopt(ctx context.Context, from *Run) error {
	share := from.Offers(ctx, t.want)
	var only pathSet
	if share == Part {
		if !t.hasRoomFor(from.kept) {
			return errNoCopy
		}
		only = newPathSet(from.kept)
	}
	a := &adopter{copies: map[int64]*firstCopy{}}
	err := a.sweep(ctx, func() error {
		return errors.Join(
			a.folder(place{unix.AT_FDCWD, from.dir, ""}, place{unix.AT_FDCWD, t.Dir(), t.Dir()}, "", &from.seal.tree, only),
			a.folder(place{unix.AT_FDCWD, from.home, ""}, place{unix.AT_FDCWD, t.HomeDir(), t.HomeDir()}, "", &from.seal.home, nil))
	})
	if err != nil {
		return err
	}
	if err := errors.Join(t.matchTimes(&from.seal.tree, share), t.nextTick()); err != nil {
		return err
	}
	t.state.since, err = t.now()
	if err != nil {
		return err
	}
	if share == Whole {
		t.state.Life = rand.Text() // times may have gone back
		err = t.SetupDone(ctx, from.exclude)
	} else {
		err = t.sealPart(ctx, from)
	}
	if err == nil {
		t.run.reads = from.reads
	}
	return err
}

// sealPart ends the copy of a run's part.
func (t *Tree) sealPart(ctx context.Context, from *Run) error {
	t.ageLFSFiles()
	if err := t.writeGitDirs(); err != nil { // the index holds the files' times
		return err
	}
	s, err := t.record(ctx)
	if err != nil {
		return err
	}
	t.state.kept = from.kept
	t.state.Ready = true
	t.run = t.newRun(from.want, s)
	return t.saveSeal(s)
}

// hasRoomFor reports whether the commit has nothing at the paths, and only plain folders on the way to them.
func (t *Tree) hasRoomFor(paths []string) bool {
	for p, isKept := range newPathSet(paths) {
		if n := t.state.root.find(p); isGitDir(path.Base(p)) || n != nil && (isKept || n.Mode != odb.Dir) {
			return false
		}
	}
	return true
}

// matchTimes has build tools see the commit's files as they would in the tree
// that was copied: with the times that Setup saw, or else as newer than all it made.
func (t *Tree) matchTimes(source *sealed, share Share) (err error) {
	t.state.root.each("", func(prefix string, n *node) bool {
		if err != nil || n.isDir() {
			return err == nil
		}
		entry := source.find(prefix + n.Name)
		when := time.Now()
		switch {
		case entry != nil && entry.stat.mtime == n.stat.mtime:
			return false
		case share == Whole && (entry == nil || !entry.fromCommit):
			return false
		case share == Whole:
			when = time.Unix(0, entry.stat.mtime)
		}
		full := filepath.Join(t.Dir(), prefix, n.Name)
		err = setTime(unix.AT_FDCWD, full, when)
		if err == nil {
			n.stat, err = lstat(unix.AT_FDCWD, full)
		}
		return false
	})
	return err
}

// place is a name in an open folder. Only a copy's place needs its full path.
type place struct {
	dir        int
	name, full string
}

type adopter struct {
	walker
	mu sync.Mutex
	// copies has each file with several links, by its inode.
	copies map[int64]*firstCopy
}

type firstCopy struct {
	once sync.Once
	path string
	err  error
}

// folder makes to hold what s lists. With only, it just adds those paths, and prefix is its own path and a slash.
func (a *adopter) folder(from, to place, prefix string, s *sealed, only pathSet) error {
	dest, _, err := makeDir(to.dir, to.name, 0)
	if err != nil {
		return err
	}
	// If the original is gone, only the use of its descriptor fails, since it may hold nothing of Setup's.
	source, err := open(from.dir, from.name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		source = -1
	}
	return a.fork(dest, func() error {
		if only == nil {
			if err := removeAdded(dest, s); err != nil {
				return err
			}
		}
		if err := a.kids(source, place{dir: dest, full: to.full}, prefix, s, only); err != nil || only != nil {
			return err
		}
		return errors.Join(setTime(dest, ".", time.Unix(0, s.stat.mtime)), unix.Fchmod(dest, s.stat.mode&0o7777))
	}, source)
}

func (a *adopter) kids(source int, dest place, prefix string, s *sealed, only pathSet) (err error) {
	for i := 0; err == nil && i < len(s.kids); i++ {
		k := &s.kids[i]
		from := place{dir: source, name: k.name}
		to := place{dest.dir, k.name, dest.full + "/" + k.name}
		switch isKept, named := only[prefix+k.name]; {
		case only != nil && !named, k.fromCommit:
		case only != nil && !isKept:
			err = a.folder(from, to, prefix+k.name+"/", k, only)
		case k.stat.kind() == odb.Dir:
			err = a.folder(from, to, "", k, nil)
		case k.content != "":
			err = putContentBack(to.dir, to.name, k)
		default:
			err = a.file(from, to, k.stat)
		}
	}
	return err
}

// file copies a file or a symbolic link. Names that share a file go on sharing one.
func (a *adopter) file(from, to place, sealed status) error {
	var st unix.Stat_t
	if err := errors.Join(unix.Fstatat(from.dir, from.name, &st, unix.AT_SYMLINK_NOFOLLOW), prune(to.dir, to.name, "", nil)); err != nil {
		return err
	}
	if st.Nlink < 2 {
		return copyFile(from, to, sealed)
	}
	a.mu.Lock()
	first := a.copies[sealed.inode]
	if first == nil {
		first = &firstCopy{}
		a.copies[sealed.inode] = first
	}
	a.mu.Unlock()
	first.once.Do(func() {
		first.path = to.full
		first.err = copyFile(from, to, sealed)
	})
	if first.err != nil || first.path == to.full {
		return first.err
	}
	return unix.Linkat(unix.AT_FDCWD, first.path, to.dir, to.name, 0)
}

func copyFile(from, to place, sealed status) (err error) {
	var after status
	switch sealed.kind() {
	case odb.Symlink:
		err = read(from.dir, from.name, sealed, func(size int64, target io.Reader) error {
			return create(to.dir, odb.Entry{Name: to.name, Mode: odb.Symlink}, size, target)
		})
		if err == nil {
			after, err = lstat(from.dir, from.name)
		}
	case odb.File, odb.Exec:
		after, err = copyContent(from, to, sealed)
	}
	if err != nil || after != sealed {
		return errors.Join(errNoCopy, err)
	}
	return setTime(to.dir, to.name, time.Unix(0, sealed.mtime))
}

// copyContent returns the status of the file that it read, as it is afterwards.
// Where the file system can, the two files share their blocks.
func copyContent(from, to place, sealed status) (after status, err error) {
	in, err := open(from.dir, from.name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return status{}, err
	}
	if before, err := fstat(in); err != nil || before != sealed {
		return before, errors.Join(err, unix.Close(in))
	}
	source := os.NewFile(uintptr(in), from.name)
	defer source.Close()
	out, err := open(to.dir, to.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return status{}, err
	}
	dest := os.NewFile(uintptr(out), to.name)
	_, err = io.CopyN(dest, source, sealed.size)
	if err := errors.Join(err, unix.Fchmod(out, sealed.mode&0o7777), dest.Close()); err != nil {
		return status{}, err
	}
	return fstat(in)
}
