package job

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/muster/muster/internal/rmtree"
)

// The folders in [Config.Dir]. The number is the version of their layout.
const (
	tempFolders  = "tmp1"    // one for each running job
	cacheFolders = "caches2" // one for each repository and pool
)

// oldFolders are of layouts that did not mark where a secret may lie.
var oldFolders = []string{"setup1", "caches1"}

// trashSuffix marks a folder that is being removed.
const trashSuffix = ".trash"

// The ways to lock a folder.
const (
	shared    = syscall.LOCK_SH
	exclusive = syscall.LOCK_EX
)

var errBusy = errors.New("the folder is in use")

// folder is a directory that is locked against removal. The lock is on the
// directory itself, so it leaves no file behind, and dies with the process.
type folder struct {
	path string
	lock *os.File
}

// data is the part of the folder that a command may be given.
func (f *folder) data() string { return filepath.Join(f.path, "data") }

// lockFolder makes a folder if need be, and waits for its lock.
func lockFolder(ctx context.Context, path string, how int) (*folder, error) {
	for {
		if err := os.MkdirAll(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		f, err := tryLock(path, how)
		if err == nil {
			_ = os.Chtimes(path, time.Time{}, time.Now()) // at worst it is collected early
			return f, nil
		}
		if !errors.Is(err, errBusy) {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// tryLock returns errBusy if the folder is held, or has just been removed.
func tryLock(path string, how int) (*folder, error) {
	lock, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errBusy
	}
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(lock.Fd()), how|syscall.LOCK_NB)
	if err == nil {
		held, _ := lock.Stat()
		if now, _ := os.Stat(path); os.SameFile(held, now) {
			return &folder{path, lock}, nil
		}
	}
	_ = lock.Close()
	if err == nil || errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, errBusy
	}
	return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
}

func (f *folder) unlock() {
	// Closing is not enough while a child that is being started has the descriptor.
	_ = syscall.Flock(int(f.lock.Fd()), syscall.LOCK_UN)
	_ = f.lock.Close()
}

// remove deletes a folder that is held exclusively, and unlocks it.
func (f *folder) remove() error {
	defer f.unlock()
	return rmtree.Remove(f.path)
}

// discard is remove for a folder that must never be found half deleted.
func (f *folder) discard() error {
	trash := filepath.Join(filepath.Dir(f.path), rand.Text()+trashSuffix)
	if os.Rename(f.path, trash) == nil { // a full disk may refuse, and needs the room all the more
		f.path = trash
	}
	return f.remove()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// digest returns a short name for text.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}
