package worktree

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/odb"
)

// status is what lstat says of a file, or zero if there is none. A process can
// forge every field but ctime.
type status struct {
	mode                      uint32
	inode, size, mtime, ctime int64
}

func (s status) kind() odb.Mode { return odb.ModeOf(s.mode) }

// matches reports whether a file is surely as it was when its status was old.
// One that was written in the clock tick of since may have been written twice.
func (s status) matches(old status, since int64) bool {
	return s == old && s.mode != 0 && s.ctime < since
}

// retry repeats a call that a signal interrupted, as happens on FUSE and network mounts.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func lstat(dir int, name string) (status, error) {
	var st unix.Stat_t
	err := retry(func() error { return unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return status{}, nil
	}
	return statusOf(&st), err
}

func fstat(fd int) (status, error) {
	var st unix.Stat_t
	err := retry(func() error { return unix.Fstat(fd, &st) })
	return statusOf(&st), err
}

func statusOf(st *unix.Stat_t) status {
	return status{uint32(st.Mode), int64(st.Ino), st.Size, st.Mtim.Nano(), st.Ctim.Nano()} //nolint:unconvert // the types differ by system
}

func open(dir int, name string, flags int, perm uint32) (fd int, err error) {
	err = retry(func() error {
		fd, err = unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, perm)
		return err
	})
	return fd, err
}

// openDir opens a folder whose status is st, first giving its owner full access.
func openDir(dir int, name string, st status) (int, error) {
	if st.mode&0o700 != 0o700 {
		if err := unix.Fchmodat(dir, name, 0o755, 0); err != nil {
			return -1, err
		}
	}
	return open(dir, name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
}

func closeDir(fd int) { _ = unix.Close(fd) }

func list(dir int) (names []string, err error) {
	var buf [8192]byte
	for {
		var n int
		if err := retry(func() error { n, err = unix.ReadDirent(dir, buf[:]); return err }); err != nil || n <= 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
}

// prune removes the entry name, whose path is path, but for the paths in keep.
func prune(dir int, name, path string, keep pathSet) error {
	kept, holdsKept := keep[path]
	if kept {
		return nil
	}
	st, err := lstat(dir, name)
	if err != nil || st.mode == 0 {
		return err
	}
	if st.kind() != odb.Dir {
		return unix.Unlinkat(dir, name, 0)
	}
	fd, err := openDir(dir, name, st)
	if err != nil {
		return err
	}
	defer closeDir(fd)
	names, err := list(fd)
	for i := 0; err == nil && i < len(names); i++ {
		if holdsKept {
			err = prune(fd, names[i], path+"/"+names[i], keep)
		} else {
			err = prune(fd, names[i], "", nil)
		}
	}
	if err != nil || holdsKept {
		return err
	}
	return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
}

// read gives use the content that git would store for a file or symlink whose status is st.
func read(dir int, name string, st status, use func(size int64, content io.Reader) error) error {
	if st.kind() == odb.Symlink {
		buf := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(dir, name, buf)
		if err != nil {
			return err
		}
		return use(int64(n), strings.NewReader(string(buf[:n])))
	}
	if st.mode&0o400 == 0 {
		if err := unix.Fchmodat(dir, name, st.mode&0o777|0o400, 0); err != nil {
			return err
		}
	}
	fd, err := open(dir, name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	return use(st.size, io.LimitReader(file, st.size))
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// walker visits folders on all cores.
type walker struct {
	ctx   context.Context
	group *errgroup.Group
	// swept counts the entries of the commit that were looked at.
	swept atomic.Int64
}

// sweep runs first, which may fork, and waits for all of it.
func (w *walker) sweep(ctx context.Context, first func() error) error {
	w.group, w.ctx = errgroup.WithContext(ctx)
	w.group.SetLimit(2 * runtime.GOMAXPROCS(0))
	w.group.Go(first)
	return w.group.Wait()
}

// fork runs visit on another goroutine if one is free, or else now, and then closes dir and the others.
func (w *walker) fork(dir int, visit func() error, others ...int) error {
	run := func() error {
		defer closeDir(dir)
		for _, other := range others {
			defer closeDir(other)
		}
		if err := w.ctx.Err(); err != nil {
			return err
		}
		return visit()
	}
	if w.group.TryGo(run) {
		return nil
	}
	return run()
}
