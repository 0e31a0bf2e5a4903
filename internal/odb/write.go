package odb

import (
	"bufio"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/disk"
)

// deflaters holds idle compressors by level, because each is costly to make.
var deflaters [zlib.BestSpeed + 1]sync.Pool

// Write stores an object of size bytes. It is durable after the next [DB.Sync].
func (db *DB) Write(kind string, size int64, r io.Reader) (ID, error) {
	tmp, err := os.CreateTemp(db.dir, "tmp_obj_")
	if err != nil {
		return "", err
	}
	id, err := db.deflate(tmp, kind, size, r)
	err = errors.Join(err, tmp.Close())
	if err == nil {
		err = db.install(tmp.Name(), id)
	}
	if err != nil {
		_ = os.Remove(tmp.Name())
		return "", fmt.Errorf("write a git object: %w", err)
	}
	db.note(id, size)
	return id, nil
}

func (db *DB) deflate(file *os.File, kind string, size int64, r io.Reader) (ID, error) {
	level := zlib.BestSpeed
	if kind == "tree" || size < 4000 { // mostly hashes, or one disk block either way
		level = zlib.NoCompression
	}
	z, ok := deflaters[level].Get().(*zlib.Writer)
	if !ok {
		z, _ = zlib.NewWriterLevel(nil, level)
	}
	defer deflaters[level].Put(z)
	buf := bufio.NewWriterSize(file, int(min(size+128, 64<<10)))
	z.Reset(buf)
	h := db.NewHash()
	if err := encode(io.MultiWriter(h, z), kind, size, r); err != nil {
		return "", err
	}
	if err := z.Close(); err != nil {
		return "", err
	}
	return ID(h.Sum(nil)), buf.Flush()
}

// install never replaces a sound object, which may be durable, with one that is
// not yet. It does replace one that a power cut tore.
func (db *DB) install(tmp string, id ID) error {
	path := db.path(id)
	if db.sound(id) {
		return os.Remove(tmp)
	}
	err := os.Rename(tmp, path)
	// Packing removes the folders that it empties, at any moment.
	for try := 0; try < 5 && errors.Is(err, fs.ErrNotExist); try++ {
		if err := os.Mkdir(filepath.Dir(path), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		db.mu.Lock()
		db.dirs[db.dir] = true
		db.mu.Unlock()
		err = os.Rename(tmp, path)
	}
	return err
}

func (db *DB) sound(id ID) bool {
	file, err := os.Open(db.path(id))
	if err != nil {
		return false
	}
	defer file.Close()
	z, err := zlib.NewReader(file)
	if err != nil {
		return false
	}
	h := db.NewHash()
	_, err = io.Copy(h, z)
	return err == nil && ID(h.Sum(nil)) == id
}

func (db *DB) path(id ID) string {
	s := id.String()
	return filepath.Join(db.dir, s[:2], s[2:])
}

func (db *DB) note(id ID, size int64) {
	path := db.path(id)
	db.mu.Lock()
	defer db.mu.Unlock()
	db.files[path] = true
	db.dirs[filepath.Dir(path)] = true
	db.written += max(size, 4096)
}

// Written returns about how much disk space this DB's writes have taken.
func (db *DB) Written() int64 {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.written
}

// WriteCommit stores a commit. The ident is a name, an address and a time, as git writes them.
func (db *DB) WriteCommit(tree, parent ID, ident, message string) (ID, error) {
	return db.WriteMerge(tree, []ID{parent}, ident, message)
}

// WriteMerge is WriteCommit for any number of parents. It leaves out one that is empty.
func (db *DB) WriteMerge(tree ID, parents []ID, ident, message string) (ID, error) {
	text := "tree " + tree.String() + "\n"
	for _, parent := range parents {
		if parent != "" {
			text += "parent " + parent.String() + "\n"
		}
	}
	message = strings.ToValidUTF8(strings.ReplaceAll(message, "\x00", ""), "\uFFFD")
	text += "author " + ident + "\ncommitter " + ident + "\n\n" + strings.TrimRight(message, "\n") + "\n"
	id, err := db.Write("commit", int64(len(text)), strings.NewReader(text))
	if err == nil {
		db.remember(id, parsed{tree: tree})
	}
	return id, err
}

// Adopt has the next Sync cover what git has written since start. Git syncs
// its files, but not the folders that name them.
func (db *DB) Adopt(start time.Time) error {
	entries, err := os.ReadDir(db.dir)
	dirs := map[string]bool{db.dir: true}
	for _, e := range entries {
		// File times may be as coarse as two seconds.
		if info, err := e.Info(); err == nil && e.IsDir() && info.ModTime().After(start.Add(-2*time.Second)) {
			dirs[filepath.Join(db.dir, e.Name())] = true
		}
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	maps.Copy(db.dirs, dirs)
	return err
}

// Sync makes durable all that was written before the call. Callers that wait together share the work.
func (db *DB) Sync() error {
	db.syncing.Lock()
	defer db.syncing.Unlock()
	db.mu.Lock()
	files := db.files
	dirs := db.dirs
	db.files = map[string]bool{}
	db.dirs = map[string]bool{}
	db.mu.Unlock()

	var g errgroup.Group
	g.SetLimit(32) // syncs that overlap share a journal commit
	for _, paths := range []map[string]bool{files, dirs} {
		for path := range paths {
			g.Go(func() error {
				if err := disk.Sync(path); !errors.Is(err, fs.ErrNotExist) {
					return err
				}
				return disk.Sync(filepath.Join(db.dir, "pack")) // it is in a pack
			})
		}
	}
	err := g.Wait()
	if err != nil {
		db.mu.Lock()
		defer db.mu.Unlock()
		maps.Copy(db.files, files)
		maps.Copy(db.dirs, dirs)
	}
	return err
}
