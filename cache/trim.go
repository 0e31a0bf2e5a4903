package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// The files beside the entries' folders.
const (
	lockFile = "lock" // held by whoever adds or removes entries
	sizeFile = "size" // an upper bound on the entries' size, so that Put need not list them
	tempFile = "incoming"
)

// onDisk rounds a file's size up to whole blocks.
func onDisk(size int64) int64 {
	const block = 4096
	return (size + block - 1) / block * block
}

// Trim removes the entries that were not used within maxAge, and more if the
// store is over its limit. It returns the bytes freed.
func (s *DirStore) Trim(ctx context.Context, maxAge time.Duration) (freed int64, err error) {
	if _, err := os.Stat(s.path); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	err = s.locked(ctx, func() (err error) {
		var kept int64
		kept, freed, err = s.evict(ctx, s.Limit, time.Now().Add(-maxAge))
		if err != nil {
			return err
		}
		return errors.Join(s.setSize(kept), os.RemoveAll(filepath.Join(s.path, tempFile)))
	})
	if err != nil {
		return freed, fmt.Errorf("trimming the cache in %s: %w", s.path, err)
	}
	return freed, nil
}

func (s *DirStore) locked(ctx context.Context, do func() error) error {
	if err := os.MkdirAll(s.path, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(s.path, lockFile))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return err
	}
	return do()
}

// reserve makes room for size more bytes. It frees a quarter of the limit at a
// time, so that listing the entries is rare.
func (s *DirStore) reserve(ctx context.Context, size int64) error {
	text, _ := os.ReadFile(filepath.Join(s.path, sizeFile))
	used, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	if err != nil || used < 0 || used > s.Limit-size {
		used, _, err = s.evict(ctx, s.Limit-s.Limit/4-size, time.Time{})
		if err != nil {
			return err
		}
	}
	return s.setSize(used + size)
}

// setSize overwrites in place: truncating first would make ext4 flush the file.
func (s *DirStore) setSize(size int64) error {
	f, err := os.OpenFile(filepath.Join(s.path, sizeFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	n, err := fmt.Fprintf(f, "%19d\n", size)
	return errors.Join(err, f.Truncate(int64(n)), f.Close())
}

// evict removes entries, least recently used first, until the rest fit in room
// and were all used after cutoff.
func (s *DirStore) evict(ctx context.Context, room int64, cutoff time.Time) (kept, freed int64, err error) {
	names, err := fs.Glob(os.DirFS(s.path), "[0-9a-f][0-9a-f]/"+strings.Repeat("[0-9a-f]", 64))
	if err != nil {
		return 0, 0, err
	}
	type entry struct {
		file string
		size int64
		used time.Time
	}
	var entries []entry
	for _, name := range names {
		file := filepath.Join(s.path, name)
		if info, err := os.Lstat(file); err == nil {
			entries = append(entries, entry{file, onDisk(info.Size()), info.ModTime()})
			kept += onDisk(info.Size())
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return a.used.Compare(b.used) })
	for _, e := range entries {
		if kept <= room && e.used.After(cutoff) {
			break
		}
		if err := errors.Join(ctx.Err(), os.RemoveAll(e.file)); err != nil {
			return kept, freed, err
		}
		kept -= e.size
		freed += e.size
	}
	return kept, freed, nil
}
