package temporal

import (
	"context"
	"sync"

	"go.temporal.io/sdk/worker"
)

// slots bounds the jobs that a worker has at work. One that waits for a check
// lends its slot, or a fleet full of such jobs could not run their proofs. It
// takes the slot back at once, and no job is then taken until there is room again.
type slots struct {
	mu   sync.Mutex
	free int // below zero after a lent slot was taken back
	// changed is closed, and replaced, whenever free changes.
	changed chan struct{}
}

func newSlots(n int) *slots { return &slots{free: n, changed: make(chan struct{})} }

func (s *slots) add(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free += n
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *slots) lend() (takeBack func()) {
	s.add(1)
	return func() { s.add(-1) }
}

// take returns a permit, or else a channel that says when to try again.
func (s *slots) take() (*worker.SlotPermit, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.free <= 0 {
		return nil, s.changed
	}
	s.free--
	return &worker.SlotPermit{}, nil
}

func (s *slots) ReserveSlot(ctx context.Context, _ worker.SlotReservationInfo) (*worker.SlotPermit, error) {
	for {
		permit, changed := s.take()
		if permit != nil {
			return permit, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *slots) TryReserveSlot(worker.SlotReservationInfo) *worker.SlotPermit {
	permit, _ := s.take()
	return permit
}

func (s *slots) MarkSlotUsed(worker.SlotMarkUsedInfo) {}

func (s *slots) ReleaseSlot(worker.SlotReleaseInfo) { s.add(1) }

// MaxSlots is zero, which says that there is no fixed limit.
func (s *slots) MaxSlots() int { return 0 }

// tuner has a worker take its activities' slots from a [slots].
type tuner struct {
	worker.WorkerTuner
	activities *slots
}

func (t tuner) GetActivityTaskSlotSupplier() worker.SlotSupplier { return t.activities }
