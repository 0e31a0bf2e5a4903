package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/disk"
	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/workspace/internal/worktree"
)

// Past these, a workspace clears up after itself.
const (
	maxLooseBytes    = 128 << 20
	maxPacks         = 50
	maxIdleAge       = 14 * 24 * time.Hour
	maxIdleCheckouts = 32 // in a pool
)

// GCOptions says what [GC] may remove.
type GCOptions struct {
	// MaxAge spares checkouts and downloads that were used more lately than this.
	MaxAge time.Duration
	// Needed, if set, is asked about each run that keeps commits. A run that is not needed is forgotten.
	Needed func(run string) bool
	// Env gives git its PATH.
	Env []string
}

// GC removes idle checkouts and unkept objects from the workspaces under dir,
// and returns the bytes freed. A checkout that may hold secrets goes whatever its
// age. It leaves checkouts that are lent, and all the objects of a workspace that
// anyone has open.
func GC(ctx context.Context, dir string, opts GCOptions) (freed int64, err error) {
	program, err := findGit()
	if err != nil {
		return 0, err
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return 0, err
	}
	for _, name := range names(dir) {
		s := storeAt(program, opts.Env, filepath.Join(dir, name))
		if _, statErr := os.Stat(filepath.Join(s.root, useLock)); statErr != nil {
			continue
		}
		for _, run := range names(s.path(keptFolder)) {
			if opts.Needed != nil && !opts.Needed(run) {
				err = errors.Join(err, s.forget(run))
			}
		}
		n, trimErr := s.trimCheckouts(opts.MaxAge)
		freed += n
		err = errors.Join(err, trimErr, ifFree(filepath.Join(s.root, useLock), func() error {
			before := disk.Size(context.Background(), s.path())
			defer func() { freed += max(before-disk.Size(context.Background(), s.path()), 0) }()
			return s.collect(ctx, opts.MaxAge)
		}))
		if ctx.Err() != nil {
			return freed, ctx.Err()
		}
	}
	return freed, err
}

// tidy keeps disk use bounded for those who never call GC. What it cannot do now waits for next time.
func (s store) tidy(ctx context.Context, written int64) {
	_, _ = s.trimCheckouts(maxIdleAge)
	if written == 0 {
		return
	}
	_, loose := s.loose()
	added := max(loose, written) // some may be packed already
	switch _, packed := s.packs(); {
	case added < maxLooseBytes/2:
	case added < packed/16: // not worth writing a long history again
		_ = s.packLoose(ctx)
	default:
		_ = ifFree(filepath.Join(s.root, useLock), func() error { return s.collect(ctx, maxIdleAge) })
	}
}

func (s store) trimCheckouts(maxAge time.Duration) (freed int64, err error) {
	freed, err = clearMarked(s.root)
	pools := filepath.Join(s.root, checkoutsFolder)
	for _, pool := range names(pools) {
		for _, name := range names(filepath.Join(pools, pool)) {
			path := filepath.Join(pools, pool, name)
			if n, notSlot := strconv.Atoi(name); notSlot == nil && (n >= maxIdleCheckouts || worktree.Idle(path) >= maxAge) {
				err = errors.Join(err, ifFree(path+".lock", func() error {
					freed += disk.Size(context.Background(), path)
					return worktree.Delete(path)
				}))
			}
		}
		if len(slots(filepath.Join(pools, pool))) == 0 {
			worktree.ForgetOrigin(filepath.Join(pools, pool))
		}
	}
	return freed, err
}

// collect leaves one pack of what is kept or was fetched. Nobody may have the store open.
func (s store) collect(ctx context.Context, maxAge time.Duration) error {
	for _, name := range names(s.root) {
		if strings.HasPrefix(name, "new-") {
			_ = os.RemoveAll(filepath.Join(s.root, name))
		}
	}
	if !s.exists() {
		return nil
	}
	kept, err := s.kept()
	if err != nil {
		return err
	}
	// A kept commit may need any submodule that was fetched.
	for _, name := range names(s.path("refs", "fetched")) {
		ref := s.path("refs", "fetched", name)
		if info, err := os.Stat(ref); err == nil && len(kept) == 0 && time.Since(info.ModTime()) >= maxAge {
			if err := remove(ref); err != nil {
				return err
			}
		}
	}
	if err := disk.Sync(s.path("refs", "fetched")); err != nil {
		return err
	}
	pack, err := s.pack(ctx, kept, "--revs", "--all")
	if err != nil {
		return err
	}
	for _, dir := range []string{"objects", "objects/pack", tempFolder} {
		for _, name := range names(s.path(dir)) {
			if name != "pack" && (pack == "" || !strings.HasPrefix(name, "pack-"+pack+".")) {
				err = errors.Join(err, os.RemoveAll(s.path(dir, name)))
			}
		}
	}
	return errors.Join(err, s.trimShallow(ctx), s.collectLFS(ctx))
}

// trimShallow drops the commits that are gone from the list of those whose
// parents were never fetched, or the next fetch would take them for present.
func (s store) trimShallow(ctx context.Context) error {
	listed := s.get("shallow")
	if listed == "" {
		return nil
	}
	out, err := s.git.Input(listed+"\n").Output(ctx, "cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return err
	}
	present := slices.DeleteFunc(strings.Split(out, "\n"), func(line string) bool { return !git.IsID(line) })
	if len(present) == 0 {
		return remove(s.path("shallow"))
	}
	return s.put("shallow", strings.Join(present, "\n"))
}
