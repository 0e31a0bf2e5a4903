package swarm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
)

// parkIndex is a view of a run's park records and decisions that decodes each once.
type parkIndex struct {
	reader
	parks      []Park
	byTask     map[string]int
	approvals  map[string]*Decision // by digest
	rejections map[string]*Decision // by task, since a rejection is final
	parkedOn   map[string]string    // by task, the digest that no redo has reset
	echoed     map[string]bool      // the digests that tasklog.EventsLog names
}

func newParkIndex(store ledger.Store, run string) *parkIndex {
	return &parkIndex{
		reader: reader{store: store, run: run},
		byTask: map[string]int{}, approvals: map[string]*Decision{}, rejections: map[string]*Decision{},
		parkedOn: map[string]string{}, echoed: map[string]bool{},
	}
}

func (x *parkIndex) refresh(ctx context.Context) error {
	parks, err := x.newParks(ctx)
	if err != nil {
		return err
	}
	for _, p := range parks {
		if i, ok := x.byTask[p.Task]; ok {
			x.parks[i] = p
			continue
		}
		x.byTask[p.Task] = len(x.parks)
		x.parks = append(x.parks, p)
	}
	decisions, err := x.newDecisions(ctx)
	if err != nil {
		return err
	}
	for _, d := range decisions {
		if d.Approved {
			x.approvals[d.Digest] = &d
		} else {
			x.rejections[d.Task] = &d
		}
	}
	for i := range x.parks {
		p := &x.parks[i]
		p.Withdrawn = false
		p.Decision = x.rejections[p.Task]
		if p.Decision == nil {
			p.Decision = x.approvals[p.Digest]
		}
	}
	return x.markWithdrawn(ctx)
}

// markWithdrawn finds the undecided records whose task a redo has reset.
func (x *parkIndex) markWithdrawn(ctx context.Context) error {
	if !slices.ContainsFunc(x.parks, func(p Park) bool { return p.Decision == nil }) {
		return nil
	}
	for r, err := range x.store.Read(ctx, x.run, tasklog.EventsLog, x.events) {
		if err != nil {
			return err
		}
		x.events = r.Seq
		if r.Type != tasklog.Parked && r.Type != tasklog.Redo && r.Type != tasklog.Failed {
			continue
		}
		var e tasklog.Event
		if err := json.Unmarshal(r.Data, &e); err != nil {
			return corrupt(x.run, tasklog.EventsLog, r.Seq, err)
		}
		for _, id := range append(e.Reset, e.Task) {
			delete(x.parkedOn, id)
		}
		if r.Type == tasklog.Parked {
			x.parkedOn[e.Task] = e.Digest
			x.echoed[e.Digest] = true
		}
	}
	for i := range x.parks {
		p := &x.parks[i]
		p.Withdrawn = p.Decision == nil && x.echoed[p.Digest] && x.parkedOn[p.Task] == ""
	}
	return nil
}

func (x *parkIndex) lengths() map[ledger.Log]uint64 {
	return map[ledger.Log]uint64{tasklog.ParkedLog: x.parked, tasklog.ApprovalsLog: x.approved, tasklog.RejectionsLog: x.rejected}
}

// undecided returns the digest of the record that d may decide.
func (x *parkIndex) undecided(d Decision) (string, error) {
	i, ok := x.byTask[d.Task]
	if !ok {
		return "", fmt.Errorf("task %q is %w in run %q", d.Task, ErrNotParked, x.run)
	}
	switch p := &x.parks[i]; {
	case d.Digest != "" && d.Digest != p.Digest:
		return "", fmt.Errorf("%w: task %q now waits on %s, not %q; look at it again", ErrStale, d.Task, p.Digest, d.Digest)
	case p.Decision != nil:
		return "", fmt.Errorf("task %q is %w: %s", d.Task, ErrDecided, p.Decision)
	case p.Withdrawn:
		return "", fmt.Errorf("task %q is %w now: work before it was sent back, and it will park again once that is done", d.Task, ErrNotParked)
	case d.Done && !p.Uncertain:
		return "", fault.Errorf(fault.Code, "task %q has never started, so it cannot be marked as done; approve or reject it", d.Task)
	default:
		return p.Digest, nil
	}
}
