package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// The files in a run's folder. No log's name starts with a dot.
const (
	logSuffix = ".jsonl"
	leaseFile = ".lease" // locked by the runner for as long as it runs
	writeFile = ".write" // locked by any writer for one append
)

// DirStore is a [Store] that keeps each log in <path>/<run>/<log>.jsonl. It
// holds files open only during a call or a lease, so it needs no closing.
type DirStore struct {
	fs   fileSystem
	path string
	// anchored is set once every folder above path has been synced.
	anchored atomic.Bool
}

// Dir returns the store in a folder, which is made by the first append or lease.
func Dir(path string) *DirStore { return &DirStore{fs: osFS{}, path: path} }

func (s *DirStore) logPath(run string, log Log) string {
	return filepath.Join(s.path, run, string(log)+logSuffix)
}

// Runs implements [Store].
func (s *DirStore) Runs(ctx context.Context) ([]string, error) {
	entries, err := s.fs.ReadDir(s.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("listing runs: %w", err)
	}
	var runs []string
	for _, e := range entries {
		if e.IsDir() && CheckName(e.Name()) == nil {
			runs = append(runs, e.Name())
		}
	}
	return runs, ctx.Err()
}

// Read implements [Store]. Its cost follows the number of records after the
// given one, not the length of the log.
func (s *DirStore) Read(ctx context.Context, run string, log Log, after uint64) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if err := s.read(ctx, run, log, after, yield); err != nil {
			yield(Record{}, err)
		}
	}
}

func (s *DirStore) read(ctx context.Context, run string, log Log, after uint64, yield func(Record, error) bool) error {
	if err := CheckCall(ctx, run, log); err != nil {
		return err
	}
	path := s.logPath(run, log)
	f, err := s.fs.Open(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	if err := readLog(ctx, f, EmptyHead(run, log), after, yield); err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}

// Append implements [Store].
func (s *DirStore) Append(ctx context.Context, run string, b Batch) ([]Record, error) {
	r := &runFiles{store: s, run: run}
	defer r.close()
	return NewWriter(run, r.commit, nil).Append(ctx, b)
}

// Lease implements [Store]. The lease is a file lock, which the kernel drops
// when its process ends and never before.
func (s *DirStore) Lease(ctx context.Context, run string) (Lease, error) {
	if err := CheckCall(ctx, run); err != nil {
		return nil, err
	}
	r := &runFiles{store: s, run: run}
	if err := r.takeLease(ctx); err != nil {
		r.close()
		if errors.Is(err, ErrLeased) {
			return nil, fmt.Errorf("%w %s: wait for it to end, or stop it", err, run)
		}
		return nil, fmt.Errorf("leasing run %s: %w", run, err)
	}
	commit := func(ctx context.Context, g *Group) error { return r.commit(context.WithoutCancel(ctx), g) }
	release := func() error {
		r.close()
		// The kernel tells no watcher of an unlock. If this fails, their probe finds it.
		_ = s.fs.Touch(filepath.Join(r.dir(), leaseFile))
		return nil
	}
	return NewWriter(run, commit, release), nil
}

// Leased implements [Store].
func (s *DirStore) Leased(ctx context.Context, run string) (bool, error) {
	if err := CheckCall(ctx, run); err != nil {
		return false, err
	}
	f, err := s.fs.Open(filepath.Join(s.path, run, leaseFile), os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer f.Close()
	return hasRunner(f)
}

// hasRunner probes a lease file with a shared lock. Only a runner locks it
// exclusively, so one probe is never taken for a runner by another.
func hasRunner(lease file) (bool, error) {
	free, err := lease.Flock(unix.LOCK_SH)
	if err != nil || !free {
		return err == nil, err
	}
	_, err = lease.Flock(unix.LOCK_UN)
	return false, err
}

// syncFolders makes the path to a run's files durable, whoever created it.
func (s *DirStore) syncFolders(run string) error {
	if err := errors.Join(s.fs.SyncDir(filepath.Join(s.path, run)), s.fs.SyncDir(s.path)); err != nil || s.anchored.Load() {
		return err
	}
	dir, err := filepath.Abs(s.path)
	if err != nil {
		return err
	}
	for dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		err := s.fs.SyncDir(dir)
		// A folder that cannot be opened or synced at all is not one that we made.
		foreign := errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) ||
			errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EROFS)
		if err != nil && !foreign {
			return err
		}
	}
	s.anchored.Store(true)
	return nil
}
