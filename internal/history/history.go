// Package history keeps the outcomes of each owner's latest attempts, from which
// a learned [tier.Ladder] ranks the models.
//
// An owner's outcomes are one file, which a writer replaces whole under a lock.
// So a reader takes no lock, and a kill leaves either the old file or the new.
// Only the latest [Kept] stay, which bounds a read, and lets a model that was
// ranked last be forgotten and tried again.
package history

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/disk"
	"github.com/muster/muster/tier"
)

// Kept is how many outcomes an owner's history holds.
const Kept = 2000

// Key names an attempt.
type Key struct {
	Run  string `json:"run"`
	Unit string `json:"unit"`
	// Attempt is any number that tells the unit's attempts in that run apart.
	Attempt int `json:"attempt"`
}

// Store is one owner's history. It holds nothing open, and any number of
// goroutines and processes may use the same one.
type Store struct{ owner, path string }

// Open returns an owner's history in a state dir. It touches no file.
func Open(stateDir, owner string) Store {
	digest := sha256.Sum256([]byte(owner)) // an owner's name may be any text
	return Store{owner, filepath.Join(stateDir, "history", hex.EncodeToString(digest[:])+".json")}
}

// Read sums the outcomes. With none recorded, the history is empty.
func (s Store) Read() (tier.History, error) {
	entries, err := s.load()
	if err != nil {
		return nil, fmt.Errorf("reading the history of models: %w", err)
	}
	h := tier.History{}
	for _, e := range entries {
		h.Add(e.Outcome)
	}
	return h, nil
}

// Record stores outcomes durably. Each replaces one with the same key and model,
// so a resume may repeat the call, and a later verdict on the attempt corrects an
// earlier one. A file that cannot be read is an error, and is left as it is.
func (s Store) Record(ctx context.Context, outcomes ...Entry) error {
	if err := s.record(ctx, outcomes); err != nil {
		return fmt.Errorf("adding to the history of models: %w", err)
	}
	return nil
}

func (s Store) record(ctx context.Context, outcomes []Entry) (err error) {
	outcomes = outcomes[max(0, len(outcomes)-Kept):]
	for _, e := range outcomes {
		if err := e.validate(); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	lock := flock.New(s.path + ".lock")
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()

	entries, err := s.load()
	if err != nil {
		return err
	}
	for _, e := range outcomes {
		if i := slices.IndexFunc(entries, func(old Entry) bool { return old.Key == e.Key && old.Model == e.Model }); i >= 0 {
			entries[i] = e
		} else {
			entries = append(entries, e)
		}
	}
	data, err := encode(s.owner, entries[max(0, len(entries)-Kept):])
	if err != nil {
		return err
	}
	return disk.ReplaceDurably(s.path, s.path+".tmp", data, 0o600)
}

func (s Store) load() ([]Entry, error) {
	data, err := os.ReadFile(s.path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	entries, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.path, err)
	}
	return entries, nil
}
