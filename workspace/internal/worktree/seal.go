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

	"github.com/muster/muster/workspace/internal/odb"
)

// The seal file is laid out as the state file is, under a name of its own.
const sealFormat = "muster seal 1"

func sealPath(slot string) string { return filepath.Join(slot, "seal") }

// seal is the status of everything in the folder and the home folder, right after Setup.
type seal struct {
	tree    sealed
	home    sealed
	bySetup map[string]setupChange
}

// sealed is one entry of a seal.
type sealed struct {
	name string
	stat status
	kids []sealed // sorted by name
	// content is kept for git's index, which even `git status` writes.
	content string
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
		if s = s.kid(name); s == nil {
			break
		}
	}
	return s
}

// record returns the status of all that is at path.
func record(ctx context.Context, path string) (sealed, error) {
	var r recorder
	root := sealed{name: filepath.Base(path)}
	err := r.sweep(ctx, func() error { return r.entry(unix.AT_FDCWD, path, &root, false) })
	return root, pathError("seal", path, err)
}

type recorder struct{ crew }

func (r *recorder) entry(dir int, name string, s *sealed, inGitDir bool) (err error) {
	s.stat, err = lstat(dir, name)
	switch {
	case err != nil:
		return err
	case s.stat.kind() == odb.File && inGitDir && name == "index":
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
			err = r.entry(fd, names[i], &s.kids[i], inGitDir || isGitDir(name))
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

type sweeper struct{ crew }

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
	if err := create(dir, odb.Entry{Name: name, Mode: odb.File}, int64(len(s.content)), strings.NewReader(s.content)); err != nil {
		return err
	}
	// Git trusts an entry of the index only if the index is the newer of the two.
	return setTime(dir, name, time.Unix(0, s.stat.mtime))
}

func (s *seal) save(slot string) error {
	e := &encoder{}
	e.text(sealFormat)
	e.sealed(&s.tree)
	e.sealed(&s.home)
	e.number(int64(len(s.bySetup)))
	for _, c := range s.bySetup {
		e.text(c.Name)
		e.text(string(c.ID))
		e.status(c.Mode, c.stat)
		e.flag(c.rewritten)
	}
	return os.WriteFile(sealPath(slot), e.withChecksum(), 0o600)
}

// loadSeal returns nil if the seal is missing or damaged.
func loadSeal(slot string) *seal {
	d := openChecked(sealPath(slot))
	if d.text() != sealFormat {
		return nil
	}
	s := &seal{bySetup: map[string]setupChange{}}
	d.sealed(&s.tree)
	d.sealed(&s.home)
	for range d.count() {
		c := setupChange{Entry: odb.Entry{Name: d.text(), ID: odb.ID(d.text())}}
		c.Mode, c.stat = d.status()
		c.rewritten = d.flag()
		s.bySetup[c.Name] = c
	}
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
