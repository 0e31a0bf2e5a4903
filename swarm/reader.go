package swarm

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
)

// reader follows the logs of one run.
type reader struct {
	store ledger.Store
	run   string

	events, parked, approved, rejected, steered uint64 // how many records it has read
}

func (r *reader) newParks(ctx context.Context) ([]Park, error) {
	return readLog(ctx, r, tasklog.ParkedLog, &r.parked, func(p *Park, rec ledger.Record) { p.Time = rec.Time })
}

// newDecisions reads rejections last, so that no approval is seen without the
// rejections that came before it.
func (r *reader) newDecisions(ctx context.Context) ([]Decision, error) {
	yes, err := readLog(ctx, r, tasklog.ApprovalsLog, &r.approved, func(d *Decision, _ ledger.Record) { d.Approved = true })
	if err != nil {
		return nil, err
	}
	no, err := readLog(ctx, r, tasklog.RejectionsLog, &r.rejected, func(d *Decision, _ ledger.Record) { d.Approved = false })
	return append(yes, no...), err
}

func (r *reader) newSteering(ctx context.Context) ([]tasklog.Steering, error) {
	return readLog(ctx, r, tasklog.SteeringLog, &r.steered, func(s *tasklog.Steering, rec ledger.Record) { s.Seq = rec.Seq })
}

func readLog[T any](ctx context.Context, r *reader, log ledger.Log, seq *uint64, fill func(*T, ledger.Record)) ([]T, error) {
	var all []T
	for rec, err := range r.store.Read(ctx, r.run, log, *seq) {
		if err != nil {
			return nil, err
		}
		var v T
		if err := json.Unmarshal(rec.Data, &v); err != nil {
			return nil, corrupt(r.run, log, rec.Seq, err)
		}
		fill(&v, rec)
		all = append(all, v)
		*seq = rec.Seq
	}
	return all, nil
}

// restore replays the logs into s, and opens it.
func (r *reader) restore(ctx context.Context, s *scheduler) error {
	var mine bool // whether the latest tasklog.Opened was of this spec
	for rec, err := range r.store.Read(ctx, r.run, tasklog.EventsLog, 0) {
		if err != nil {
			return err
		}
		switch rec.Type {
		case tasklog.Opened:
		case tasklog.Started, tasklog.Done, tasklog.Failed, tasklog.Redo, tasklog.Requeued, tasklog.Held, tasklog.Parked, tasklog.Rejected:
			if !mine {
				continue
			}
		default:
			continue
		}
		e, err := decodeEvent(rec.Data)
		if err != nil {
			return corrupt(r.run, tasklog.EventsLog, rec.Seq, err)
		}
		if rec.Type == tasklog.Opened {
			mine = e.Spec == s.spec.ID
			if !mine {
				continue
			}
		}
		if err := s.replay(rec.Type, &e); err != nil {
			return fmt.Errorf("run %q: %w", r.run, err)
		}
	}
	if err := r.open(ctx, s); err != nil {
		return err
	}
	steering, err := r.newSteering(ctx)
	s.steer(steering)
	return err
}

func (r *reader) open(ctx context.Context, s *scheduler) error {
	if len(s.gates) == 0 {
		return s.open(nil, nil)
	}
	parks, err := r.newParks(ctx)
	if err != nil {
		return err
	}
	decisions, err := r.newDecisions(ctx)
	if err != nil {
		return err
	}
	return s.open(parks, decisions)
}

func corrupt(run string, log ledger.Log, seq uint64, err error) error {
	return fmt.Errorf("%w: run %q, log %s, record %d: %w", ledger.ErrCorrupt, run, log, seq, err)
}
