package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/disk"
	"github.com/muster/muster/internal/git"
)

// Keep makes commits and their history durable, and safe from [GC] until the run is forgotten.
func (w *Workspace) Keep(ctx context.Context, run string, commits ...string) error {
	if err := errors.Join(checkRun(run), w.checkCommits(ctx, commits...)); err != nil || len(commits) == 0 {
		return err
	}
	err := w.db.Sync()
	if err == nil {
		err = w.store.keep(run, commits)
	}
	if err != nil {
		return fmt.Errorf("keep the commits of %s: %w", run, err)
	}
	if written := w.db.Written(); written-w.packedAt.Load() > maxLooseBytes {
		w.packing.TryGo(func() error {
			w.packedAt.Store(written)
			return w.store.packLoose(context.WithoutCancel(ctx))
		})
	}
	return nil
}

// Forget lets [GC] remove the commits that only this run kept, in every workspace
// under dir. It opens none.
func Forget(dir, run string) error {
	err := checkRun(run)
	if err != nil {
		return err
	}
	for _, name := range names(dir) {
		if s := (store{root: filepath.Join(dir, name)}); s.exists() {
			err = errors.Join(err, s.forget(run))
		}
	}
	return err
}

func (s store) keep(run string, commits []string) error {
	file, err := os.OpenFile(s.path(keptFolder, run), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	// Whoever finds it empty makes its name durable, before anyone can find it otherwise.
	info, err := file.Stat()
	if err == nil && info.Size() == 0 {
		err = disk.Sync(s.path(keptFolder))
	}
	if err != nil {
		return err
	}
	// The first newline ends a line that a crash tore.
	if _, err := file.WriteString("\n" + strings.Join(commits, "\n")); err != nil {
		return err
	}
	return file.Sync()
}

func (s store) forget(run string) error {
	return errors.Join(remove(s.path(keptFolder, run)), remove(s.path(fetchedRef("run", run))))
}

// kept returns the commits of all runs.
func (s store) kept() ([]string, error) {
	runs, err := os.ReadDir(s.path(keptFolder))
	if err != nil {
		return nil, err
	}
	var commits []string
	for _, run := range runs {
		data, err := os.ReadFile(s.path(keptFolder, run.Name()))
		if err != nil {
			return nil, err
		}
		for line := range strings.SplitSeq(string(data), "\n") {
			line = strings.Trim(line, "\x00")
			if git.IsID(line) {
				commits = append(commits, line)
			}
		}
	}
	return commits, nil
}
