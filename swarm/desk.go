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

// desk is a view of a run's park records and decisions that decodes each once.
type desk struct {
	reader
	parks      []Park
	byTask     map[string]int
	approvals  map[string]*Decision // by digest
	rejections map[string]*Decision // by task, since a rejection is final
	parkedOn   map[string]string    // by task, the digest that no redo has reset
	echoed     map[string]bool      // the digests that tasklog.EventsLog names
}

func newDesk(store ledger.Store, run string) *desk {
	return &desk{
		reader: reader{store: store, run: run},
		byTask: map[string]int{}, approvals: map[string]*Decision{}, rejections: map[string]*Decision{},
		parkedOn: map[string]string{}, echoed: map[string]bool{},
	}
}

func (k *desk) refresh(ctx context.Context) error {
	parks, err := k.newParks(ctx)
	if err != nil {
		return err
	}
	for _, p := range parks {
		if i, ok := k.byTask[p.Task]; ok {
			k.parks[i] = p
			continue
		}
		k.byTask[p.Task] = len(k.parks)
		k.parks = append(k.parks, p)
	}
	decisions, err := k.newDecisions(ctx)
	if err != nil {
		return err
	}
	for _, d := range decisions {
		if d.Approved {
			k.approvals[d.Digest] = &d
		} else {
			k.rejections[d.Task] = &d
		}
	}
	for i := range k.parks {
		p := &k.parks[i]
		p.Withdrawn = false
		p.Decision = k.rejections[p.Task]
		if p.Decision == nil {
			p.Decision = k.approvals[p.Digest]
		}
	}
	return k.markWithdrawn(ctx)
}

// markWithdrawn finds the undecided records whose task a redo has reset.
func (k *desk) markWithdrawn(ctx context.Context) error {
	if !slices.ContainsFunc(k.parks, func(p Park) bool { return p.Decision == nil }) {
		return nil
	}
	for r, err := range k.store.Read(ctx, k.run, tasklog.EventsLog, k.events) {
		if err != nil {
			return err
		}
		k.events = r.Seq
		if r.Type != tasklog.Parked && r.Type != tasklog.Redo && r.Type != tasklog.Failed {
			continue
		}
		var e tasklog.Event
		if err := json.Unmarshal(r.Data, &e); err != nil {
			return corrupt(k.run, tasklog.EventsLog, r.Seq, err)
		}
		for _, id := range append(e.Reset, e.Task) {
			delete(k.parkedOn, id)
		}
		if r.Type == tasklog.Parked {
			k.parkedOn[e.Task] = e.Digest
			k.echoed[e.Digest] = true
		}
	}
	for i := range k.parks {
		p := &k.parks[i]
		p.Withdrawn = p.Decision == nil && k.echoed[p.Digest] && k.parkedOn[p.Task] == ""
	}
	return nil
}

func (k *desk) lengths() map[ledger.Log]uint64 {
	return map[ledger.Log]uint64{tasklog.ParkedLog: k.parked, tasklog.ApprovalsLog: k.approved, tasklog.RejectionsLog: k.rejected}
}

// undecided returns the digest of the record that d may decide.
func (k *desk) undecided(d Decision) (string, error) {
	i, ok := k.byTask[d.Task]
	if !ok {
		return "", fmt.Errorf("task %q is %w in run %q", d.Task, ErrNotParked, k.run)
	}
	switch p := &k.parks[i]; {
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
