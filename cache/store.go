package cache

import (
	"bytes"
	"context"
	"sync"
)

// Store keeps values under keys. It is safe for concurrent use, and may forget
// any entry at any time.
type Store interface {
	// Get returns the value last put under key. An entry that is missing or
	// damaged is a miss, not an error.
	Get(ctx context.Context, key string) (value []byte, ok bool, err error)
	// Put replaces the entry. A concurrent Get sees the old value or the new.
	Put(ctx context.Context, key string, value []byte) error
}

// MemoryStore is a [Store] that lasts as long as the process and forgets nothing.
type MemoryStore struct {
	mu     sync.Mutex
	values map[string][]byte
}

// Memory returns an empty store.
func Memory() *MemoryStore { return &MemoryStore{values: map[string][]byte{}} }

// Get implements [Store].
func (s *MemoryStore) Get(ctx context.Context, key string) ([]byte, bool, error) {
	if err := ctx.Err(); err != nil {
		return nil, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	value, ok := s.values[key]
	return bytes.Clone(value), ok, nil
}

// Put implements [Store].
func (s *MemoryStore) Put(ctx context.Context, key string, value []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values[key] = bytes.Clone(value)
	return nil
}
