package ledger

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/fsnotify/fsnotify"

	"github.com/muster/muster/ledger/internal/wake"
)

// folders serves every DirStore of the process, because Linux gives each user
// only 128 inotify instances.
var folders folderWatcher

// folderWatcher holds an fsnotify watcher for as long as a folder is watched.
type folderWatcher struct {
	hub wake.Hub

	mu      sync.Mutex
	kernel  *fsnotify.Watcher
	passing sync.WaitGroup
}

// Watch implements [Watcher], with inotify or kqueue.
func (s *DirStore) Watch(ctx context.Context, run string) (<-chan struct{}, func(), error) {
	if err := CheckCall(ctx, run); err != nil {
		return nil, nil, err
	}
	changes, stop, err := folders.watch(filepath.Join(s.path, run))
	if err != nil {
		return nil, nil, fmt.Errorf("watching run %s: %w", run, err)
	}
	return changes, stop, nil
}

func (w *folderWatcher) watch(dir string) (<-chan struct{}, func(), error) {
	// The kernel has one watch for a folder, so it must have one name here.
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, nil, err
	}
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.kernel == nil {
		kernel, err := fsnotify.NewWatcher()
		if err != nil {
			return nil, nil, err
		}
		w.kernel = kernel
		w.passing.Go(func() { w.pass(kernel) })
	}
	changes := w.hub.Add(dir)
	if err := w.kernel.Add(dir); err != nil {
		w.remove(dir, changes)
		return nil, nil, err
	}
	return changes, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.remove(dir, changes)
	}, nil
}

// remove is called with mu held.
func (w *folderWatcher) remove(dir string, changes chan struct{}) {
	watchers, dirs := w.hub.Remove(dir, changes)
	switch {
	case w.kernel == nil:
	case dirs == 0:
		_ = w.kernel.Close() // it has written nothing
		w.passing.Wait()
		w.kernel = nil
	case watchers == 0:
		_ = w.kernel.Remove(dir) // fails only if the folder is gone
	}
}

// pass hands the kernel's events on, until it is closed.
func (w *folderWatcher) pass(kernel *fsnotify.Watcher) {
	for {
		select {
		case e, open := <-kernel.Events:
			if !open {
				return
			}
			w.hub.Wake(filepath.Dir(e.Name))
		case _, open := <-kernel.Errors:
			if !open {
				return
			}
			w.hub.CloseAll() // events were lost
		}
	}
}
