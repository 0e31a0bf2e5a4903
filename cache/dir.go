package cache

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/muster/muster/internal/disk"
)

// DefaultLimit is the size that a new [DirStore] keeps within.
const DefaultLimit = 1 << 30

// An entry's file is one header line and then the value.
const (
	headerPrefix = "muster-cache 1 "
	headerLen    = len(headerPrefix) + 2*sha256.Size + 1
)

// DirStore is a [Store] in a folder, which many processes may share. It syncs
// nothing: an entry that a crash damaged fails its checksum and is a miss.
type DirStore struct {
	// Limit is the most bytes that the entries take on disk. Past it, those
	// that were used longest ago are removed. Set it before the first call.
	Limit int64

	path string
}

// Dir returns the store in a folder, which is made by the first Put.
func Dir(path string) *DirStore { return &DirStore{Limit: DefaultLimit, path: path} }

// file hashes the key, so that any string is a safe one.
func (s *DirStore) file(key string) string {
	sum := sha256.Sum256([]byte(key))
	name := hex.EncodeToString(sum[:])
	return filepath.Join(s.path, name[:2], name)
}

// header covers the file's name too, so a value is found only under its own key.
func header(file string, value []byte) []byte {
	h := sha256.New()
	h.Write([]byte(filepath.Base(file)))
	h.Write(value)
	return fmt.Appendf(nil, "%s%x\n", headerPrefix, h.Sum(nil))
}

// Get implements [Store].
func (s *DirStore) Get(ctx context.Context, key string) ([]byte, bool, error) {
	if err := ctx.Err(); err != nil {
		return nil, false, err
	}
	file := s.file(key)
	data, err := os.ReadFile(file)
	if err != nil || len(data) < headerLen || !bytes.Equal(data[:headerLen], header(file, data[headerLen:])) {
		return nil, false, nil
	}
	touch(file)
	return data[headerLen:], true, nil
}

// touch marks an entry as used. One that cannot be marked is only removed sooner.
func touch(file string) { _ = os.Chtimes(file, time.Time{}, time.Now()) }

// Put implements [Store]. A value that alone would pass the limit is not kept.
func (s *DirStore) Put(ctx context.Context, key string, value []byte) error {
	file := s.file(key)
	size := onDisk(int64(headerLen + len(value)))
	err := s.locked(ctx, func() error {
		if size > s.Limit {
			return os.RemoveAll(file)
		}
		if err := s.reserve(ctx, size); err != nil {
			return err
		}
		return s.write(file, value)
	})
	if err != nil {
		return fmt.Errorf("writing to the cache in %s: %w", s.path, err)
	}
	return nil
}

// write goes through one temporary name, so killed writers leave at most one file.
func (s *DirStore) write(file string, value []byte) error {
	err := disk.Replace(file, filepath.Join(s.path, tempFile), append(header(file, value), value...), 0o600)
	if err != nil {
		return err
	}
	touch(file)
	return nil
}
