package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// lockPatience bounds the wait for a lock that others hold only for a moment.
const lockPatience = time.Minute

// runFiles is the files that one writer has open in a run's folder.
type runFiles struct {
	store *DirStore
	run   string
	lease file
	write file
	logs  map[Log]*logFile
}

// logFile is an open log. While its size is still end, head is still its head.
type logFile struct {
	file
	end  int64
	head Head
}

func (r *runFiles) dir() string { return filepath.Join(r.store.path, r.run) }

func (r *runFiles) openLock(name string) (file, error) {
	return r.store.fs.Open(filepath.Join(r.dir(), name), os.O_RDWR|os.O_CREATE)
}

func (r *runFiles) takeLease(ctx context.Context) (err error) {
	if err := r.store.fs.MkdirAll(r.dir()); err != nil {
		return err
	}
	r.lease, err = r.openLock(leaseFile)
	if err != nil {
		return err
	}
	err = r.await(ctx, func() (bool, error) {
		if won, err := r.lease.Flock(unix.LOCK_EX); won || err != nil {
			return won, err
		}
		held, err := hasRunner(r.lease)
		if held {
			err = ErrLeased
		}
		return false, err
	})
	if err != nil {
		return err
	}
	return r.syncLogs()
}

// syncLogs makes durable what a killed runner wrote and had yet to sync, before
// its successor reads that and acts on it.
func (r *runFiles) syncLogs() error {
	entries, err := r.store.fs.ReadDir(r.dir())
	if err != nil {
		return err
	}
	for _, e := range entries {
		if e.IsDir() || !strings.HasSuffix(e.Name(), logSuffix) {
			continue
		}
		f, err := r.store.fs.Open(filepath.Join(r.dir(), e.Name()), os.O_RDONLY)
		if err != nil {
			return err
		}
		if err := errors.Join(f.SyncData(), f.Close()); err != nil {
			return err
		}
	}
	return nil
}

// await polls a lock, because a blocking flock cannot be cancelled.
func (r *runFiles) await(ctx context.Context, try func() (bool, error)) error {
	var waited time.Duration
	for pause := 50 * time.Microsecond; waited < lockPatience; pause = min(2*pause, 2*time.Millisecond) {
		if won, err := try(); won || err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		time.Sleep(pause)
		waited += pause
	}
	return fmt.Errorf("another process has held a lock in %s for %v: continue or end that process", r.dir(), lockPatience)
}

func (r *runFiles) commit(ctx context.Context, g *Group) (err error) {
	if r.write == nil {
		r.write, err = r.openLock(writeFile)
		if errors.Is(err, fs.ErrNotExist) {
			// An append that would write nothing does not create its run.
			empty := func(log Log) (Head, error) { return EmptyHead(r.run, log), nil }
			if records, err := g.Seal(empty); len(records) == 0 {
				return err
			}
			if err := r.store.fs.MkdirAll(r.dir()); err != nil {
				return err
			}
			r.write, err = r.openLock(writeFile)
		}
		if err != nil {
			return err
		}
	}
	if err := r.await(ctx, func() (bool, error) { return r.write.Flock(unix.LOCK_EX) }); err != nil {
		return err
	}
	defer unlock(r.write)
	records, err := g.Seal(r.head)
	if len(records) == 0 {
		return err
	}
	return r.extend(g.Log, g.lines, records[len(records)-1].Head())
}

func (r *runFiles) openLog(log Log, flag int) (*logFile, error) {
	if l := r.logs[log]; l != nil {
		return l, nil
	}
	f, err := r.store.fs.Open(r.store.logPath(r.run, log), os.O_RDWR|flag)
	if err != nil {
		return nil, err
	}
	if r.logs == nil {
		r.logs = map[Log]*logFile{}
	}
	r.logs[log] = &logFile{file: f, head: EmptyHead(r.run, log)}
	return r.logs[log], nil
}

func (r *runFiles) head(log Log) (Head, error) {
	l, err := r.openLog(log, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return EmptyHead(r.run, log), nil
	} else if err != nil {
		return Head{}, err
	}
	size, err := l.Size()
	if err == nil && size != l.end {
		err = l.catchUp(EmptyHead(r.run, log), size)
		if err != nil {
			err = fmt.Errorf("%s: %w", r.store.logPath(r.run, log), err)
		}
	}
	return l.head, err
}

// catchUp learns the head from the last two lines, and drops a torn line. It
// syncs, since whoever wrote them may have been killed before it could.
func (l *logFile) catchUp(start Head, size int64) error {
	if size < l.end {
		return fmt.Errorf("%w: the log was cut short while it was open", ErrCorrupt)
	}
	end, err := wholeLines(l, size)
	if err != nil {
		return err
	}
	l.head, err = lastRecord(l, start, end)
	if err != nil {
		return err
	}
	l.end = end
	if end < size {
		if err := l.Truncate(end); err != nil {
			return err
		}
	}
	return l.SyncData()
}

func (r *runFiles) extend(log Log, lines []byte, head Head) error {
	l, err := r.openLog(log, os.O_CREATE)
	if err != nil {
		return err
	}
	// Syncing first means that a log with a record in it can always be found.
	if l.end == 0 {
		if err := r.store.syncFolders(r.run); err != nil {
			return err
		}
	}
	_, err = l.WriteAt(lines, l.end)
	if err == nil {
		err = l.SyncData()
	}
	if err != nil {
		// After a failed sync the kernel shows bytes that it will never write.
		// Left in place, they would be a hole under the next writer's records.
		if l.Truncate(l.end) == nil {
			_ = l.SyncData()
		}
		return err
	}
	l.end += int64(len(lines))
	l.head = head
	return nil
}

// close cannot lose anything: all that was acknowledged has been synced.
func (r *runFiles) close() {
	for _, l := range r.logs {
		_ = l.Close()
	}
	for _, lock := range []file{r.write, r.lease} {
		if lock != nil {
			unlock(lock)
			_ = lock.Close()
		}
	}
}

// unlock is needed even before Close: a child process shares the lock between
// its fork and its exec.
func unlock(f file) { _, _ = f.Flock(unix.LOCK_UN) }
