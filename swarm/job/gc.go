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
	for name, idle := range map[string]time.Duration{tempFolders: 0, setupFolders: idle, cacheFolders: idle} {
		n, sweepErr := sweep(ctx, filepath.Join(dir, name), idle)
		freed, err = freed+n, errors.Join(err, sweepErr)
	}
	return freed, err
}

// sweep removes the folders in dir that nobody holds or has held for idle.
func sweep(ctx context.Context, dir string, idle time.Duration) (freed int64, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	for _, entry := range entries {
		if ctx.Err() != nil {
			return freed, ctx.Err()
		}
		info, statErr := entry.Info()
		if statErr != nil || idle > 0 && time.Since(info.ModTime()) < idle && !strings.HasSuffix(entry.Name(), trashSuffix) {
			continue
		}
		f, lockErr := tryLock(filepath.Join(dir, entry.Name()), exclusive)
		if lockErr == nil {
			size := sizeOf(ctx, f.path)
			if lockErr = f.discard(); lockErr == nil {
				freed += size
			}
		}
		if !errors.Is(lockErr, errBusy) {
			err = errors.Join(err, lockErr)
		}
	}
	return freed, err
}

// sizeOf adds up the files under dir that it can see.
func sizeOf(ctx context.Context, dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			if info, err := d.Info(); err == nil {
				size += info.Size()
			}
		}
		return ctx.Err()
	})
	return size
}

// acquireCache holds a pool's build cache. Its generation changes when it is dropped.
func (l *Local) acquireCache(ctx context.Context, pool string) (f *folder, generation string, err error) {
	dir, name := l.cfg.Dir, digest(l.cfg.Owner+"\x00"+l.cfg.Workspace.ID())
	if l.cfg.CacheDir != "" {
		dir, name = l.cfg.CacheDir, digest(l.cfg.Owner)
	}
	if f, err = lockFolder(ctx, filepath.Join(dir, cacheFolders, name+"-"+pool), shared); err != nil {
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
	measured, tooLarge := filepath.Join(f.path, "measured"), filepath.Join(f.path, "too-large")
	if info, err := os.Stat(measured); err == nil && time.Since(info.ModTime()) > measureEvery {
		_ = os.Chtimes(measured, time.Time{}, time.Now())
		if sizeOf(ctx, f.path) > cmp.Or(l.cfg.CacheLimit, defaultCacheLimit) {
			_ = os.WriteFile(tooLarge, nil, 0o600)
		}
	}
	f.unlock()
	if exists(tooLarge) {
		if f, err := tryLock(f.path, exclusive); err == nil {
			_ = f.discard() // the next sweep takes what is left
		}
	}
}
