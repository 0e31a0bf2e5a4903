package ledger

import (
	"fmt"
	"time"
)

// Group is the batches that a store writes to one log with one sync. A store
// gets it from a [Writer].
type Group struct {
	Run string
	Log Log

	members []*pending
	lines   []byte // what Seal last returned, as JSON Lines
}

// pending is a batch and, once it is done, its result.
type pending struct {
	batch   Batch
	records []Record
	err     error
	done    bool
}

// Size returns an upper bound on the bytes that the group's records take.
func (g *Group) Size() (size int) {
	for _, p := range g.members {
		for _, e := range p.batch.Entries {
			size += lineOverhead + len(e.Type) + len(e.Data)
		}
	}
	return size
}

// Seal returns the records that the store must append to the group's log. A
// batch whose condition fails is left out, and its caller gets [ErrConflict].
//
// head returns the [Head] of a log of the run, or [EmptyHead] if it is empty. No log
// of the run may grow between that call and the write. Seal may be called again,
// and its last result counts.
func (g *Group) Seal(head func(Log) (Head, error)) ([]Record, error) {
	end, err := head(g.Log)
	if err != nil {
		return nil, err
	}
	count := 0
	for _, p := range g.members {
		count += len(p.batch.Entries)
	}
	records := make([]Record, 0, count)
	g.lines = make([]byte, 0, g.Size())
	c := newChain()
	now := time.Now().UTC().Truncate(time.Microsecond)
	for _, p := range g.members {
		p.records = nil
		p.err = nil
		for log, want := range p.batch.If {
			have := end
			if log != g.Log {
				have, err = head(log)
				if err != nil {
					return nil, err
				}
			}
			if have.Seq != want {
				p.err = fmt.Errorf("%w: %s of run %s has %d records, not %d", ErrConflict, log, g.Run, have.Seq, want)
			}
		}
		if p.err != nil {
			continue
		}
		first := len(records)
		for _, e := range p.batch.Entries {
			r := Record{Seq: end.Seq + 1, Time: now, Type: e.Type, Data: e.Data}
			if len(r.Data) == 0 {
				r.Data = []byte("{}")
			}
			g.lines = c.seal(g.lines, end, &r)
			records = append(records, r)
			end = r.Head()
		}
		p.records = records[first:len(records):len(records)]
	}
	return records, nil
}
