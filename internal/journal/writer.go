package journal

import (
	"bytes"
	"context"
	"encoding/json"
	"sync"

	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission/event"
)

// Writer is a run's lease, which also folds each event that it commits into
// the run's [State], in order, before the append returns.
type Writer struct {
	lease ledger.Lease
	seen  func(ledger.Record)

	mu     sync.Mutex
	folded *sync.Cond
	state  *State
	seq    uint64
	err    error
}

// Open takes the run's lease and reads its events. It hands seen those, and
// each later one.
func Open(ctx context.Context, store ledger.Store, run string, seen func(ledger.Record)) (*Writer, error) {
	lease, err := store.Lease(ctx, run)
	if err != nil {
		return nil, err
	}
	w := &Writer{lease: lease, seen: seen}
	w.folded = sync.NewCond(&w.mu)
	w.state, err = Load(ctx, store, run, func(r ledger.Record) {
		w.seq = r.Seq
		seen(r)
	})
	if err != nil {
		_ = lease.Release() // the read's error is the one to report
		return nil, err
	}
	return w, nil
}

// Append implements [ledger.Lease].
func (w *Writer) Append(ctx context.Context, b ledger.Batch) ([]ledger.Record, error) {
	records, err := w.lease.Append(ctx, b)
	if err != nil || b.Log != tasklog.EventsLog || len(records) == 0 {
		return records, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// Only the lease writes events, and after a failure it writes none, so
	// whoever holds the records before these is on the way here.
	for w.seq+1 < records[0].Seq {
		w.folded.Wait()
	}
	for _, r := range records {
		if w.err == nil {
			_, w.err = w.state.Apply(r)
		}
		w.seq = r.Seq
		w.seen(r)
	}
	w.folded.Broadcast()
	return records, w.err
}

// Release implements [ledger.Lease].
func (w *Writer) Release() error { return w.lease.Release() }

// Record appends events, even if ctx is done: what has happened is recorded.
func (w *Writer) Record(ctx context.Context, events ...event.Payload) error {
	return w.RecordIn(ctx, tasklog.EventsLog, events...)
}

// RecordIn is Record for any log.
func (w *Writer) RecordIn(ctx context.Context, log ledger.Log, list ...event.Payload) error {
	batch := ledger.Batch{Log: log}
	for _, p := range list {
		entry, err := Entry(p)
		if err != nil {
			return err
		}
		batch.Entries = append(batch.Entries, entry)
	}
	_, err := w.Append(context.WithoutCancel(ctx), batch)
	return err
}

// Entry encodes a record. Raw JSON in it keeps its bytes, as a spec's hash needs.
func Entry(p event.Payload) (ledger.Entry, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(p)
	return ledger.Entry{Type: p.Type(), Data: bytes.TrimSpace(buf.Bytes())}, err
}

// View returns what read takes from the state. That must not hold on to a
// map, or to anything that the state points to.
func View[T any](w *Writer, read func(*State) T) T {
	w.mu.Lock()
	defer w.mu.Unlock()
	return read(w.state)
}
