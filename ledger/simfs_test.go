package ledger

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing/fstest"
)

// simFS is a file system for one process at a time. It keeps what is visible
// apart from what is on the disk, and can go wrong at any operation.
type simFS struct {
	nodes map[string]*simNode
	open  int // files not yet closed
	read  int // bytes read
	ops   int

	failAt int // the operation that goes wrong, from 1
	fault  simFault
	dead   bool
}

// simFault is how an operation goes wrong.
type simFault struct {
	name  string
	err   error
	short bool // a write gets halfway
	kill  bool // the process does nothing more
}

// survival is how much of what was not synced outlasts a power cut.
type survival int

const (
	keepNone survival = iota
	keepHalf
	keepZeros // files keep their new size, but not their new bytes
	keepAll
	noPowerCut
)

type simNode struct {
	dir    bool
	linked bool // its name is on the disk
	data   []byte
	dirty  []bool
	disk   []byte
}

func newSimFS() *simFS {
	return &simFS{nodes: map[string]*simNode{"/": {dir: true, linked: true}}}
}

func (s *simFS) store() *DirStore { return &DirStore{fs: s, path: "/state/runs"} }

func (s *simFS) arm(op int, fault simFault) { s.ops, s.failAt, s.fault, s.dead = 0, op, fault, false }

func (s *simFS) step() error {
	if s.dead {
		return s.fault.err
	}
	if s.ops++; s.ops != s.failAt {
		return nil
	}
	s.dead = s.fault.kill
	return s.fault.err
}

// after returns the machine as the next process finds it.
func (s *simFS) after(keep survival) *simFS {
	next := newSimFS()
	for path, old := range s.nodes {
		n := &simNode{old.dir, old.linked, slices.Clone(old.data), slices.Clone(old.dirty), slices.Clone(old.disk)}
		if keep == keepNone && !s.reachable(path) {
			continue
		}
		if keep != noPowerCut {
			n.powerCut(keep)
		}
		next.nodes[path] = n
	}
	return next
}

func (s *simFS) reachable(path string) bool {
	return path == "/" || s.nodes[path].linked && s.reachable(filepath.Dir(path))
}

func (n *simNode) powerCut(keep survival) {
	switch first := slices.Index(n.dirty, true); {
	case keep == keepAll:
		n.flush(len(n.data))
	case keep == keepHalf && first >= 0:
		// A pending truncation is lost, so old bytes may follow the new ones.
		half, old := (first+len(n.data))/2, slices.Clone(n.disk)
		n.flush(half)
		n.disk = append(n.disk, old[min(half, len(old)):]...)
	case keep == keepZeros:
		n.disk = resize(n.disk, max(len(n.disk), len(n.data)))
	}
	n.linked, n.data, n.dirty = true, slices.Clone(n.disk), make([]bool, len(n.disk))
}

func (n *simNode) flush(size int) {
	n.disk = resize(n.disk, size)
	for i, dirty := range n.dirty[:size] {
		if dirty {
			n.disk[i], n.dirty[i] = n.data[i], false
		}
	}
}

func resize[T any](s []T, size int) []T {
	return append(s[:min(size, len(s))], make([]T, max(size-len(s), 0))...)
}

func (s *simFS) Open(path string, flag int) (file, error) {
	if err := s.step(); err != nil {
		return nil, err
	}
	if s.nodes[path] == nil {
		if flag&os.O_CREATE == 0 || s.nodes[filepath.Dir(path)] == nil {
			return nil, syscall.ENOENT
		}
		s.nodes[path] = &simNode{}
	}
	s.open++
	return simFile{s, s.nodes[path]}, nil
}

func (s *simFS) MkdirAll(path string) error {
	if s.nodes[path] != nil {
		return nil
	}
	if err := s.MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	if err := s.step(); err != nil {
		return err
	}
	s.nodes[path] = &simNode{dir: true}
	return nil
}

func (s *simFS) ReadDir(dir string) ([]fs.DirEntry, error) {
	if err := s.step(); err != nil {
		return nil, err
	}
	files := fstest.MapFS{}
	for path, n := range s.nodes {
		if filepath.Dir(path) == dir && !n.dir {
			files[filepath.Base(path)] = &fstest.MapFile{}
		}
	}
	return files.ReadDir(".")
}

func (s *simFS) Touch(string) error { return nil }

func (s *simFS) SyncDir(dir string) error {
	if err := s.step(); err != nil {
		return err
	}
	for path, n := range s.nodes {
		n.linked = n.linked || filepath.Dir(path) == dir
	}
	return nil
}

type simFile struct {
	fs *simFS
	*simNode
}

func (f simFile) Size() (int64, error) { return int64(len(f.data)), f.fs.step() }

func (f simFile) Flock(int) (bool, error) {
	err := f.fs.step()
	return err == nil, err
}

func (f simFile) Close() error {
	f.fs.open--
	return f.fs.step()
}

func (f simFile) ReadAt(p []byte, off int64) (int, error) {
	if err := f.fs.step(); err != nil {
		return 0, err
	}
	n := copy(p, f.data[min(int(off), len(f.data)):])
	if f.fs.read += n; n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f simFile) WriteAt(p []byte, off int64) (int, error) {
	wasDead := f.fs.dead
	err := f.fs.step()
	if err != nil {
		if wasDead || !f.fs.fault.short {
			return 0, err
		}
		p = p[:len(p)*2/3]
	}
	f.setSize(max(len(f.data), int(off)+len(p)))
	for i := range copy(f.data[off:], p) {
		f.dirty[int(off)+i] = true
	}
	return len(p), err
}

func (f simFile) setSize(size int) { f.data, f.dirty = resize(f.data, size), resize(f.dirty, size) }

func (f simFile) Truncate(size int64) error {
	if err := f.fs.step(); err != nil {
		return err
	}
	f.setSize(int(size))
	return nil
}

func (f simFile) SyncData() error {
	if err := f.fs.step(); err != nil {
		if !f.fs.dead {
			clear(f.dirty) // as Linux does: the bytes stay visible and are never written
		}
		return err
	}
	f.flush(len(f.data))
	return nil
}
