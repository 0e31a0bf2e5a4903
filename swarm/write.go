package swarm

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
)

// write makes a step's records durable in their order, with one append for
// each stretch that shares a log.
func write(ctx context.Context, lease ledger.Lease, records []record) error {
	for len(records) > 0 {
		batch, err := nextBatch(records)
		if err == nil {
			_, err = lease.Append(ctx, batch)
		}
		if err != nil {
			return fmt.Errorf("recording the run: %w", err)
		}
		records = records[len(batch.Entries):]
	}
	return nil
}

func nextBatch(records []record) (ledger.Batch, error) {
	batch := ledger.Batch{Log: records[0].log(), Entries: make([]ledger.Entry, 0, len(records))}
	buf := make([]byte, 0, 64*len(records))
	for i := range records {
		r := &records[i]
		if r.log() != batch.Log {
			break
		}
		if r.park == nil {
			buf = encodeEvent(&r.event, buf[len(buf):])
			batch.Entries = append(batch.Entries, ledger.Entry{Type: r.kind, Data: buf[:len(buf):len(buf)]})
			continue
		}
		data, err := json.Marshal(r.park)
		if err != nil {
			return batch, err
		}
		batch.Entries = append(batch.Entries, ledger.Entry{Type: r.kind, Data: data})
	}
	return batch, nil
}

func (r *record) log() ledger.Log {
	if r.park != nil {
		return tasklog.ParkedLog
	}
	return tasklog.EventsLog
}
