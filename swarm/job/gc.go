package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/muster/muster/internal/disk"
)

const (
	defaultCacheLimit = 10 << 30
	measureEvery      = time.Hour
	maxIdle           = 30 * 24 * time.Hour
)

// GC frees, in a [Config.Dir] or [Config.CacheDir], what killed runners left and
// the caches that have not been used for idle. It is safe beside running jobs,
// and no run needs what it removes.
func GC(ctx context.Context, dir string, idle time.Duration) (freed int64, err error) {
	idleLimits := map[string]time.Duration{tempFolders: 0, cacheFolders: idle}
	for _, name := range oldFolders {
		idleLimits[name] = 0
	}
	for name, idle := range idleLimits {
		n, sweepErr := sweep(ctx, filepath.Join(dir, name), idle)
		freed += n
		err = errors.Join(err, sweepErr)
	}
	return freed, err
}

// sweep removes the folders in dir that nobody holds, if nobody has held them
// for idle or they are marked.
func sweep(ctx context.Context, dir string, idle time.Duration) (freed int64, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	for _, entry := range entries {
		if ctx.Err() != nil {
			return freed, ctx.Err()
		}
		path := filepath.Join(dir, entry.Name())
		info, statErr := entry.Info()
		if statErr != nil {
			continue
		}
		isOld := idle <= 0 || time.Since(info.ModTime()) >= idle || strings.HasSuffix(path, trashSuffix)
		if !isOld && !isMarked(path) {
			continue
		}
		f, lockErr := tryLock(path, exclusive)
		if lockErr == nil && !isOld && !isMarked(path) { // its job has ended meanwhile
			f.unlock()
			continue
		}
		if lockErr == nil {
			size := disk.Size(ctx, f.path)
			lockErr = f.discard()
			if lockErr == nil {
				freed += size
			}
		}
		if !errors.Is(lockErr, errBusy) {
			err = errors.Join(err, lockErr)
		}
	}
	return freed, err
}

// acquireCache holds a pool's build cache. Its generation changes when it is dropped.
func (l *Local) acquireCache(ctx context.Context, pool string) (f *folder, generation string, err error) {
	dir := l.cfg.Dir
	name := digest(l.cfg.Owner + "\x00" + l.cfg.Workspace.ID())
	if l.cfg.CacheDir != "" {
		dir = l.cfg.CacheDir
		name = digest(l.cfg.Owner)
	}
	path := filepath.Join(dir, cacheFolders, name+"-"+pool)
	dropIfUnfit(path)
	f, err = lockFolder(ctx, path, shared)
	if err != nil {
		return nil, "", err
	}
	// A link is made whole or not at all, so of several makers one wins.
	link := filepath.Join(f.path, "generation")
	if !exists(link) {
		err = errors.Join(os.MkdirAll(f.data(), 0o700), os.WriteFile(filepath.Join(f.path, "measured"), nil, 0o600))
		if err == nil {
			err = os.Symlink(rand.Text(), link)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return f, "", err
		}
	}
	generation, err = os.Readlink(link)
	return f, generation, err
}

// releaseCache lets go of a cache. The last user of one that is too large drops
// it: trimming by age would leave half a module behind.
func (l *Local) releaseCache(ctx context.Context, f *folder) {
	measured := filepath.Join(f.path, "measured")
	if info, err := os.Stat(measured); err == nil && time.Since(info.ModTime()) > measureEvery {
		_ = os.Chtimes(measured, time.Time{}, time.Now())
		if disk.Size(ctx, f.path) > cmp.Or(l.cfg.CacheLimit, defaultCacheLimit) {
			_ = os.WriteFile(filepath.Join(f.path, tooLarge), nil, 0o600)
		}
	}
	f.unlock()
	dropIfUnfit(f.path)
}

// tooLarge is a file in the folder of a cache that is.
const tooLarge = "too-large"

// dropIfUnfit drops a cache that is too large or may hold a secret, unless a job is using it.
func dropIfUnfit(path string) {
	isUnfit := func() bool { return exists(filepath.Join(path, tooLarge)) || isMarked(path) }
	if !isUnfit() {
		return
	}
	f, err := tryLock(path, exclusive)
	switch {
	case err != nil:
	case isUnfit():
		_ = f.discard() // the next sweep takes what is left
	default: // the mark's job has ended meanwhile
		f.unlock()
	}
}
