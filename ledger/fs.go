package ledger

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// fileSystem is all that a DirStore asks of the machine, so that tests can fail
// or crash at each operation.
type fileSystem interface {
	Open(path string, flag int) (file, error)
	MkdirAll(path string) error
	ReadDir(path string) ([]fs.DirEntry, error)
	SyncDir(path string) error
	Touch(path string) error
}

type file interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// SyncData makes the file's bytes and size durable.
	SyncData() error
	// Flock takes or drops an advisory lock without waiting, and reports whether it could.
	Flock(how int) (bool, error)
}

type osFS struct{}

func (osFS) Open(path string, flag int) (file, error) {
	f, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (osFS) MkdirAll(path string) error { return os.MkdirAll(path, 0o700) }

func (osFS) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

func (osFS) SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func (osFS) Touch(path string) error { return os.Chtimes(path, time.Time{}, time.Now()) }

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }

func (f osFile) Flock(how int) (bool, error) {
	err := f.call("flock", func(fd int) error { return unix.Flock(fd, how|unix.LOCK_NB) })
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

func (f osFile) call(name string, op func(fd int) error) error {
	for {
		err := op(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: name, Path: f.Name(), Err: err}
		}
	}
}
