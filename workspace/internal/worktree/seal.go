package worktree

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/odb"
)

// The seal file is laid out as the state file is, under a name of its own.
const sealFormat = "muster seal 1"

func sealPath(slot string) string { return filepath.Join(slot, "seal") }

// seal is the status of everything in the folder and the home folder, right after Setup.
type seal struct {
	tree sealed
	home sealed
	// file is the status of the seal's own file.
	file status
	// entries and bytes measure what is not from the commit, and fromCommit counts the rest.
	entries, bytes, fromCommit int64
	// statTime is what it took to record one entry. It is zero unless there were enough to tell.
	statTime time.Duration
	// bySetup is not saved, since only the process that ran Setup takes up the whole of a run.
	bySetup map[string]setupChange
}

// sealed is one entry of a seal.
type sealed struct {
	name string
	stat status
	kids []sealed // sorted by name
	// content is kept, unless it is empty, for a file that is put back when it changes.
	content string
	// fromCommit marks a tracked file that Setup did not touch. It is not saved either.
	fromCommit bool
}

// minTimed is the number of entries from which their time says more than chance does.
const minTimed = 1000

// maxBookkeeping is the size of the largest file that isBookkeeping takes.
const maxBookkeeping = 1 << 20

// isGitRecord matches git's index, which even `git status` writes, and the HEAD that a commit moves.
func isGitRecord(path string, _ status) bool {
	return (strings.HasSuffix(path, "/index") || strings.HasSuffix(path, "/HEAD")) && strings.Contains(path, "/.git/")
}

// isBookkeeping matches the small files at the top of a home folder. Tools write
// some of those on every run, as Cargo does its record of when a crate was last used.
func isBookkeeping(path string, st status) bool {
	return strings.Count(path, "/") <= 2 && st.size <= maxBookkeeping
}

func (s *sealed) kid(name string) *sealed {
	i, ok := slices.BinarySearchFunc(s.kids, name, func(k sealed, name string) int { return strings.Compare(k.name, name) })
	if !ok {
		return nil
	}
	return &s.kids[i]
}

// find returns the entry at a slash path below s, or nil.
func (s *sealed) find(path string) *sealed {
	for name := range strings.SplitSeq(path, "/") {
		s = s.kid(name)
		if s == nil {
			break
		}
	}
	return s
}

// record returns the seal of the folder and the home folder as they are.
func (t *Tree) record(ctx context.Context) (s *seal, err error) {
	s = &seal{bySetup: map[string]setupChange{}}
	start := time.Now()
	s.tree, err = record(ctx, t.Dir(), isGitRecord)
	if err != nil {
		return nil, err
	}
	s.home, err = record(ctx, t.HomeDir(), isBookkeeping)
	s.measure(&s.tree, &t.state.root)
	s.measure(&s.home, nil)
	if s.entries >= minTimed {
		s.statTime = time.Since(start) / time.Duration(s.entries+s.fromCommit)
	}
	return s, err
}

// measure marks and counts the entries of a folder, which is n in the commit if n is not nil.
func (s *seal) measure(folder *sealed, n *node) {
	for i := range folder.kids {
		entry := &folder.kids[i]
		var tracked *node
		if n != nil {
			tracked = n.kid(entry.name)
		}
		entry.fromCommit = tracked != nil && !tracked.isDir() && tracked.stat == entry.stat
		if entry.fromCommit {
			s.fromCommit++
			continue
		}
		s.entries++
		s.bytes += entry.stat.size
		s.measure(entry, tracked)
	}
}

// record returns the status of all that is in a folder, and the content of the
// files that keep chooses. The paths that keep is given start with a slash.
func record(ctx context.Context, dir string, keep func(path string, st status) bool) (sealed, error) {
	r := recorder{keep: keep}
	var root sealed
	err := r.sweep(ctx, func() error { return r.entry(unix.AT_FDCWD, dir, "", &root) })
	return root, pathError("seal", dir, err)
}

type recorder struct {
	walker
	keep func(path string, st status) bool
}

func (r *recorder) entry(dir int, name, path string, s *sealed) (err error) {
	s.stat, err = lstat(dir, name)
	switch {
	case err != nil:
		return err
	case s.stat.kind() == odb.File && s.stat.mode&0o400 != 0 && r.keep(path, s.stat):
		return read(dir, name, s.stat, func(_ int64, content io.Reader) error {
			data, err := io.ReadAll(content)
			s.content = string(data)
			return err
		})
	case s.stat.kind() != odb.Dir:
		return nil
	}
	if s.stat.mode&0o500 != 0o500 {
		s.stat.mode |= 0o500
		if err := unix.Fchmodat(dir, name, s.stat.mode&0o7777, 0); err != nil {
			return err
		}
	}
	fd, err := open(dir, name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	return r.fork(fd, func() error {
		names, err := list(fd)
		slices.Sort(names)
		s.kids = make([]sealed, len(names))
		for i := 0; err == nil && i < len(names); i++ {
			s.kids[i].name = names[i]
			err = r.entry(fd, names[i], path+"/"+names[i], &s.kids[i])
		}
		return err
	})
}

var errSealBroken = errors.New("a sealed file was changed or removed")

// sweepTo removes from the folder at path whatever was added since s was
// recorded, and reports whether the rest is as it was. If only is not nil, just
// those paths are looked at. After false, the sweep may be half done.
func sweepTo(ctx context.Context, path string, s *sealed, only pathSet) (whole bool, err error) {
	var w sweeper
	err = w.sweep(ctx, func() error { return w.entry(unix.AT_FDCWD, path, "", s, only) })
	if errors.Is(err, errSealBroken) {
		return false, nil
	}
	return err == nil, pathError("clear", path, err)
}

type sweeper struct{ walker }

// entry sweeps one entry. Its prefix is its path and a slash, and is tracked only while only is not nil.
func (w *sweeper) entry(dir int, name, prefix string, s *sealed, only pathSet) error {
	st, err := lstat(dir, name)
	switch {
	case err != nil:
		return err
	case s.stat.kind() == odb.Dir && st.kind() == odb.Dir:
	case st == s.stat: // nothing is written in the clock tick of a seal
		return nil
	case s.content != "":
		return putContentBack(dir, name, s)
	default:
		return errSealBroken
	}
	if st.mode != s.stat.mode {
		if err := unix.Fchmodat(dir, name, s.stat.mode&0o7777, 0); err != nil {
			return err
		}
	}
	fd, err := open(dir, name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	return w.fork(fd, func() error {
		if only == nil && st != s.stat {
			if err := removeAdded(fd, s); err != nil {
				return err
			}
		}
		return w.kids(fd, prefix, s, only)
	})
}

func (w *sweeper) kids(dir int, prefix string, s *sealed, only pathSet) (err error) {
	for i := 0; err == nil && i < len(s.kids); i++ {
		k := &s.kids[i]
		if only == nil {
			err = w.entry(dir, k.name, "", k, nil)
			continue
		}
		switch whole, named := only[prefix+k.name]; {
		case whole:
			err = w.entry(dir, k.name, "", k, nil)
		case named:
			err = w.entry(dir, k.name, prefix+k.name+"/", k, only)
		}
	}
	return err
}

// removeAdded removes the entries of a folder that s does not list.
func removeAdded(dir int, s *sealed) error {
	names, err := list(dir)
	names = slices.DeleteFunc(names, func(name string) bool { return s.kid(name) != nil })
	if err != nil || len(names) == 0 {
		return err
	}
	if err := unix.Fchmod(dir, s.stat.mode&0o7777|0o700); err != nil {
		return err
	}
	for _, name := range names {
		if err := prune(dir, name, "", nil); err != nil {
			return err
		}
	}
	return unix.Fchmod(dir, s.stat.mode&0o7777)
}

func putContentBack(dir int, name string, s *sealed) error {
	if err := prune(dir, name, "", nil); err != nil {
		return err
	}
	fd, err := open(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	_, err = file.WriteString(s.content)
	// The time matters too: git compares the index's with those of its entries.
	return errors.Join(err, unix.Fchmod(fd, s.stat.mode&0o7777), file.Close(), setTime(dir, name, time.Unix(0, s.stat.mtime)))
}

// saveSeal saves s and the state. From then on, any write gives a file a status that s does not have.
func (t *Tree) saveSeal(s *seal) error {
	e := &encoder{}
	e.text(sealFormat)
	e.sealed(&s.tree)
	e.sealed(&s.home)
	err := errors.Join(t.nextTick(), os.WriteFile(sealPath(t.slot), e.withChecksum(), 0o600), t.save())
	s.file = statusAt(sealPath(t.slot))
	return err
}

// loadSeal returns nil if the seal is missing or damaged. The tree's commit is root.
func loadSeal(slot string, root *node) *seal {
	d := openChecked(sealPath(slot))
	if d.text() != sealFormat {
		return nil
	}
	s := &seal{file: statusAt(sealPath(slot))}
	d.sealed(&s.tree)
	d.sealed(&s.home)
	s.measure(&s.tree, root)
	s.measure(&s.home, nil)
	return s
}

func (e *encoder) sealed(s *sealed) {
	e.text(s.name)
	e.status(0, s.stat)
	e.text(s.content)
	e.number(int64(len(s.kids)))
	for i := range s.kids {
		e.sealed(&s.kids[i])
	}
}

func (d *decoder) sealed(s *sealed) {
	s.name = d.text()
	_, s.stat = d.status()
	s.content = d.text()
	s.kids = make([]sealed, d.count())
	for i := range s.kids {
		d.sealed(&s.kids[i])
	}
}
