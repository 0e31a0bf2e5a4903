package ledger

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/muster/muster/ledger/internal/wake"
)

// MemoryStore is a [Store] that lasts as long as the process.
type MemoryStore struct {
	mu     sync.Mutex
	runs   map[string]map[Log][]Record
	leased map[string]bool
	hub    wake.Hub
}

// Memory returns an empty store.
func Memory() *MemoryStore {
	return &MemoryStore{runs: map[string]map[Log][]Record{}, leased: map[string]bool{}}
}

// Runs implements [Store].
func (s *MemoryStore) Runs(ctx context.Context) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.runs)), ctx.Err()
}

// Read implements [Store].
func (s *MemoryStore) Read(ctx context.Context, run string, log Log, after uint64) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if err := CheckCall(ctx, run, log); err != nil {
			yield(Record{}, err)
			return
		}
		s.mu.Lock()
		records := s.runs[run][log]
		s.mu.Unlock()
		for _, r := range records[min(after, uint64(len(records))):] {
			r.Data = bytes.Clone(r.Data)
			if !yield(r, nil) {
				return
			}
		}
	}
}

// Append implements [Store].
func (s *MemoryStore) Append(ctx context.Context, run string, b Batch) ([]Record, error) {
	return NewWriter(run, s.commit, nil).Append(ctx, b)
}

func (s *MemoryStore) commit(_ context.Context, g *Group) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	records, err := g.Seal(func(log Log) (Head, error) {
		if records := s.runs[g.Run][log]; len(records) > 0 {
			return records[len(records)-1].Head(), nil
		}
		return EmptyHead(g.Run, log), nil
	})
	for _, r := range records {
		r.Data = bytes.Clone(r.Data)
		logs := s.create(g.Run)
		logs[g.Log] = append(logs[g.Log], r)
	}
	s.hub.Wake(g.Run)
	return err
}

func (s *MemoryStore) create(run string) map[Log][]Record {
	if s.runs[run] == nil {
		s.runs[run] = map[Log][]Record{}
	}
	return s.runs[run]
}

// Lease implements [Store].
func (s *MemoryStore) Lease(ctx context.Context, run string) (Lease, error) {
	if err := CheckCall(ctx, run); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leased[run] {
		return nil, fmt.Errorf("%w %s", ErrLeased, run)
	}
	s.create(run)
	s.leased[run] = true
	return NewWriter(run, s.commit, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.leased, run)
		s.hub.Wake(run)
		return nil
	}), nil
}

// Leased implements [Store].
func (s *MemoryStore) Leased(ctx context.Context, run string) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.leased[run], CheckCall(ctx, run)
}

// Watch implements [Watcher].
func (s *MemoryStore) Watch(ctx context.Context, run string) (<-chan struct{}, func(), error) {
	if err := CheckCall(ctx, run); err != nil {
		return nil, nil, err
	}
	changes := s.hub.Add(run)
	return changes, func() { s.hub.Remove(run, changes) }, nil
}
