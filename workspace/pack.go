package workspace

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/disk"
	"github.com/muster/muster/internal/git"
)

// pack durably writes one pack, and returns its name, or "" if it would be empty.
func (s store) pack(ctx context.Context, ids []string, options ...string) (string, error) {
	var in strings.Builder
	for _, id := range ids {
		in.WriteString(id + "\n")
	}
	args := append([]string{"pack-objects", "-q", "--non-empty", "--delta-base-offset", s.path("objects", "pack", "pack")}, options...)
	out, err := s.git.Input(in.String()).Output(ctx, args...)
	if err != nil {
		return "", err
	}
	return strings.TrimSpace(out), disk.Sync(s.path("objects", "pack"))
}

// packLoose packs the loose objects and drops none, so it is safe beside live runs.
func (s store) packLoose(ctx context.Context) error {
	return ifFree(filepath.Join(s.root, packLock), func() error {
		ids, _ := s.loose()
		if _, err := s.pack(ctx, ids, "--threads=1", "--window=2"); err != nil {
			return err
		}
		_, err := s.git.Output(ctx, "prune-packed", "-q")
		return err
	})
}

// loose returns the ids and disk use of the objects that are not in a pack.
func (s store) loose() (ids []string, size int64) {
	for _, dir := range names(s.path("objects")) {
		for _, name := range names(s.path("objects", dir)) {
			// An empty one is what a power cut leaves of an object that was never kept.
			if info, err := os.Lstat(s.path("objects", dir, name)); err == nil && git.IsID(dir+name) && info.Size() > 0 {
				ids = append(ids, dir+name)
				size += max(info.Size(), 4096)
			}
		}
	}
	return ids, size
}

// joinPacks merges the small packs that fetches leave, and drops no object.
func (s store) joinPacks(ctx context.Context) error {
	return ifFree(filepath.Join(s.root, packLock), func() error {
		_, err := s.git.Output(ctx, "repack", "-q", "-d", "-n", "--geometric=2", "--no-write-bitmap-index", "--threads=1")
		return err
	})
}

// packs returns the number of packs and their size.
func (s store) packs() (count int, size int64) {
	for _, name := range names(s.path("objects", "pack")) {
		if info, err := os.Lstat(s.path("objects", "pack", name)); err == nil && strings.HasSuffix(name, ".pack") {
			count++
			size += info.Size()
		}
	}
	return count, size
}
