package broker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/disk"
)

const vaultVersion = 1

// Vault is a file of sealed secrets and the file of the master key that opens
// them. It reads both at each call, so a server sees what other processes put or
// rotate with no restart. Every change is atomic and durable.
type Vault struct {
	path, keyFile string
	replace       func(path string, data []byte) error

	mu     sync.Mutex
	raw    []byte // the file as last parsed
	parsed contents
}

// contents is the vault's file.
type contents struct {
	Version   int        `json:"version"`
	MasterKey string     `json:"master_key_id"`
	Items     []envelope `json:"items"` // sorted by Item
}

// state is the two files at one instant. Items is shared, and is never changed in place.
type state struct {
	contents
	ring   keyring
	master key // the one that Items are sealed with
}

// Open opens the vault at path with the master key in keyFile. If there is no
// vault yet it makes an empty one, and a new master key unless keyFile exists.
// A key file serves one vault: [Vault.Rotate] replaces the key in it.
func Open(ctx context.Context, path, keyFile string) (*Vault, error) {
	if path == "" || keyFile == "" || filepath.Clean(path) == filepath.Clean(keyFile) {
		return nil, errors.New("the vault and its master key each need a file of their own")
	}
	v := &Vault{path: path, keyFile: keyFile, replace: replaceFile}
	if missing(path) {
		if err := v.locked(ctx, v.create); err != nil {
			return nil, fmt.Errorf("creating the vault %s: %w", path, err)
		}
	}
	if _, err := v.load(); err != nil {
		return nil, err
	}
	return v, nil
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (v *Vault) create() error {
	if !missing(v.path) {
		return nil
	}
	if missing(v.keyFile) {
		if err := v.replace(v.keyFile, keyring{newKey()}.text()); err != nil {
			return err
		}
	}
	ring, err := v.readKeys()
	if err != nil {
		return err
	}
	return v.save(ring[0], []envelope{})
}

func (v *Vault) locked(ctx context.Context, do func() error) error {
	if err := os.MkdirAll(filepath.Dir(v.path), 0o700); err != nil {
		return err
	}
	lock := flock.New(v.path + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return err
	}
	return do()
}

// update runs a change on the current state, one process at a time.
func (v *Vault) update(ctx context.Context, change func(state) error) error {
	return v.locked(ctx, func() error {
		s, err := v.load()
		if err != nil {
			return err
		}
		return change(s)
	})
}

func (v *Vault) readKeys() (keyring, error) {
	text, err := os.ReadFile(v.keyFile)
	if err != nil {
		return nil, fmt.Errorf("reading the vault's master key: %w", err)
	}
	ring, err := parseKeyring(text)
	if err != nil {
		return nil, fmt.Errorf("the master key file %s: %w", v.keyFile, err)
	}
	return ring, nil
}

// load takes no lock, so that a server needs only to read. A rotation that
// overtakes it changes the key file, and it starts again.
func (v *Vault) load() (s state, err error) {
	s.ring, err = v.readKeys()
	if err != nil {
		return state{}, err
	}
	for {
		s.contents, err = v.readContents()
		if err != nil {
			return state{}, err
		}
		var unknown error
		s.master, unknown = s.ring.find(s.MasterKey)
		if unknown == nil {
			return s, nil
		}
		ring, err := v.readKeys()
		if err != nil {
			return state{}, err
		}
		if slices.Equal(ring, s.ring) {
			return state{}, fmt.Errorf("opening the vault %s: %w %s", v.path, unknown, v.keyFile)
		}
		s.ring = ring
	}
}

func (v *Vault) readContents() (contents, error) {
	raw, err := os.ReadFile(v.path)
	if err != nil {
		return contents{}, fmt.Errorf("reading the vault: %w", err)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.raw != nil && bytes.Equal(raw, v.raw) {
		return v.parsed, nil
	}
	var c contents
	switch err := json.Unmarshal(raw, &c); {
	case c.Version > vaultVersion:
		return contents{}, fmt.Errorf("the vault %s has format version %d: upgrade Muster", v.path, c.Version)
	case err != nil || c.Version != vaultVersion:
		return contents{}, fmt.Errorf("%s is not a vault, or is damaged: check the path, or restore it from a backup", v.path)
	}
	slices.SortFunc(c.Items, func(a, b envelope) int { return a.compare(b.Item) })
	v.raw = raw
	v.parsed = c
	return c, nil
}

func (v *Vault) save(master key, items []envelope) error {
	raw, err := json.MarshalIndent(contents{Version: vaultVersion, MasterKey: master.id(), Items: items}, "", "  ")
	if err != nil {
		return err
	}
	return v.replace(v.path, append(raw, '\n'))
}

// replaceFile gives a private file new contents, all at once and durably. It is
// called under the vault's lock, so one temporary name is enough.
func replaceFile(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return disk.ReplaceDurably(path, path+".new", data, 0o600)
}
