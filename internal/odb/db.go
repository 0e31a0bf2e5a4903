package odb

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"runtime"
	"sync"

	"github.com/muster/muster/internal/git"
)

// ID is an object's id as raw bytes. The empty ID names nothing.
type ID string

func (id ID) String() string { return hex.EncodeToString([]byte(id)) }

// DB is the objects of one repository. It is safe for concurrent use.
type DB struct {
	dir     string
	git     git.Cmd
	size    int          // of an ID
	readers chan *reader // nil stands for one that is not started
	cache   Cache[ID, parsed]

	syncing sync.Mutex // held while the unsynced are flushed
	mu      sync.Mutex
	files   map[string]bool // unsynced
	dirs    map[string]bool
	written int64
}

// parsed is a tree's entries or a commit's tree.
type parsed struct {
	entries []Entry
	tree    ID
}

// Open returns the objects in dir, which cmd's repository owns. The format is "sha1" or "sha256".
func Open(dir, format string, cmd git.Cmd) *DB {
	db := &DB{dir: dir, git: cmd, size: sha1.Size, files: map[string]bool{}, dirs: map[string]bool{}}
	if format == "sha256" {
		db.size = sha256.Size
	}
	db.cache.Limit = 32 << 20
	db.readers = make(chan *reader, min(max(runtime.GOMAXPROCS(0), 2), 8))
	for range cap(db.readers) {
		db.readers <- nil
	}
	return db
}

// Close waits for reads in progress and ends the processes. Call it once.
func (db *DB) Close() {
	for range cap(db.readers) {
		(<-db.readers).stop()
	}
	close(db.readers)
}

// Dir returns the folder of the objects.
func (db *DB) Dir() string { return db.dir }

// NewHash returns the repository's hash function.
func (db *DB) NewHash() hash.Hash {
	if db.size == sha256.Size {
		return sha256.New()
	}
	return sha1.New()
}

// Parse reads a full id in hexadecimal.
func (db *DB) Parse(s string) (ID, error) {
	raw, err := hex.DecodeString(s)
	if err != nil || len(raw) != db.size {
		return "", fmt.Errorf("%.80q is not the full id of a commit or tree", s)
	}
	return ID(raw), nil
}

// Hash returns the id that an object of size bytes has, and writes nothing.
func (db *DB) Hash(kind string, size int64, r io.Reader) (ID, error) {
	h := db.NewHash()
	err := encode(h, kind, size, r)
	return ID(h.Sum(nil)), err
}

func encode(w io.Writer, kind string, size int64, r io.Reader) error {
	if _, err := fmt.Fprintf(w, "%s %d\x00", kind, size); err != nil {
		return err
	}
	_, err := io.CopyN(w, r, size)
	return err
}

// Blob returns at most limit bytes from the start of a blob.
func (db *DB) Blob(ctx context.Context, id ID, limit int64) (data []byte, err error) {
	err = db.Read(ctx, id, func(kind string, size int64, r io.Reader) error {
		if kind != "blob" {
			return fmt.Errorf("%s is a %s, not a file", id, kind)
		}
		data = make([]byte, min(size, limit))
		_, err := io.ReadFull(r, data)
		return err
	})
	return data, err
}

// TreeOf returns the tree of a commit. Given a tree, it returns that.
func (db *DB) TreeOf(ctx context.Context, id ID) (ID, error) {
	p, err := db.load(ctx, id)
	if p.tree != "" {
		return p.tree, nil
	}
	return id, err
}

// IsCommit returns an error unless id is a commit in the store.
func (db *DB) IsCommit(ctx context.Context, id ID) error {
	p, err := db.load(ctx, id)
	if err == nil && p.tree == "" {
		return fmt.Errorf("%s is a tree, where a commit is needed", id)
	}
	return err
}

// Entries returns a tree's entries in git's order, or none for the empty ID.
// The caller must not change them.
func (db *DB) Entries(ctx context.Context, tree ID) ([]Entry, error) {
	if tree == "" {
		return nil, nil
	}
	p, err := db.load(ctx, tree)
	if p.tree != "" {
		return nil, fmt.Errorf("%s is a commit, where a tree is needed", tree)
	}
	return p.entries, err
}

func (db *DB) load(ctx context.Context, id ID) (parsed, error) {
	p, ok := db.cache.Get(id)
	if ok {
		return p, nil
	}
	err := db.Read(ctx, id, func(kind string, size int64, r io.Reader) (err error) {
		if kind != "tree" && kind != "commit" {
			return fmt.Errorf("%s is a %s, not a commit or tree", id, kind)
		}
		data := make([]byte, size)
		_, err = io.ReadFull(r, data)
		if err != nil {
			return err
		}
		if kind == "tree" {
			p.entries, err = parseTree(string(data), db.size)
		} else {
			line, _, _ := bytes.Cut(data, []byte("\n"))
			p.tree, err = db.Parse(string(bytes.TrimPrefix(line, []byte("tree "))))
		}
		return err
	})
	if err != nil {
		return parsed{}, err
	}
	db.remember(id, p)
	return p, nil
}

func (db *DB) remember(id ID, p parsed) { db.cache.Put(id, p, 128+96*len(p.entries)) }

// ParseTree returns the tree of the commit with a hexadecimal id. A tree stands for itself.
func (db *DB) ParseTree(ctx context.Context, text string) (ID, error) {
	id, err := db.Parse(text)
	if err != nil {
		return "", err
	}
	return db.TreeOf(ctx, id)
}
