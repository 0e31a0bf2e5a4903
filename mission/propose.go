package mission

import (
	"context"
	"slices"
	"time"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission/event"
)

// Propose closes a run that is not live, and returns its successor, which is
// started with [Config.Resume]. That inherits the base, the verdicts, the
// answers, the finished work, the spending and the unspent approvals. Units
// that were rejected are parked in it again.
//
// A second call returns the same successor, and completes it if the first call
// was cut short. So does a call that names the unfinished successor.
func (r *Runs) Propose(ctx context.Context, run string) (string, error) {
	meta, err := r.meta(ctx, run)
	if err != nil {
		return "", err
	}
	// A partial copy has forgotten spending and starts, so it is never handed on.
	if meta.IsProposal() {
		if state, err := journal.Load(ctx, r.cfg.Ledger, run, nil); err != nil {
			return "", err
		} else if !state.Inherited {
			return r.Propose(ctx, meta.Parent())
		}
	}
	old, err := leaseRun(ctx, r.cfg.Ledger, run, func(ledger.Record) {})
	if err != nil {
		return "", err
	}
	defer func() { _ = old.Release() }() // every append has been synced
	report := journal.View(old, reportOf)
	if report.Status == Delivered {
		return "", invalid("run %s is delivered in full, so there is nothing to propose", run)
	}
	if journal.View(old, func(s *journal.State) bool { return s.Closed.Amended }) {
		return "", closedError(run, report.Successor)
	}
	if journal.View(old, func(s *journal.State) bool { return s.Replaces }) {
		meta.Branch = meta.BranchName() // it is that branch which waits for the units
	}
	meta.Run = report.Successor
	meta.Created = time.Now().UTC()
	meta.Ancestors = append(meta.Ancestors, run)
	// The old run is closed first, so that the two can never both be resumed.
	if meta.Run == "" {
		meta.Run = text.NewID()
		if err := old.Record(ctx, event.Closed{Successor: meta.Run}); err != nil {
			return "", err
		}
	}
	if state, err := journal.Load(ctx, r.cfg.Ledger, meta.Run, nil); err != nil {
		return "", err
	} else if !state.Inherited {
		if err := r.inherit(ctx, run, meta); err != nil {
			return "", err
		}
	}
	return meta.Run, nil
}

// inherit copies a run's logs, but for its rejections. The events come last,
// and their last record says that the copy is whole.
func (r *Runs) inherit(ctx context.Context, from string, meta event.Created) error {
	store := r.cfg.Ledger
	lease, err := store.Lease(ctx, meta.Run)
	if err != nil {
		return err
	}
	defer func() { _ = lease.Release() }() // every append has been synced
	first, err := journal.Entry(meta)
	if err != nil {
		return err
	}
	last, err := journal.Entry(event.Inherited{From: from})
	if err != nil {
		return err
	}
	own := []string{event.Created{}.Type(), event.Ended{}.Type(), event.Closed{}.Type(), event.Inherited{}.Type(), event.TaskRejected{}.Type()}
	for _, log := range []ledger.Log{journal.SpecsLog, journal.AnswersLog, tasklog.ParkedLog, tasklog.ApprovalsLog, tasklog.SteeringLog, tasklog.EventsLog} {
		var entries []ledger.Entry
		for rec, err := range store.Read(ctx, from, log, 0) {
			if err != nil {
				return err
			}
			if log != tasklog.EventsLog || !slices.Contains(own, rec.Type) {
				entries = append(entries, ledger.Entry{Type: rec.Type, Data: rec.Data})
			}
		}
		if log == tasklog.EventsLog {
			entries = slices.Concat([]ledger.Entry{first}, entries, []ledger.Entry{last})
		}
		var copied uint64
		for rec, err := range store.Read(ctx, meta.Run, log, 0) {
			if err != nil {
				return err
			}
			copied = rec.Seq
		}
		if copied < uint64(len(entries)) {
			if _, err := lease.Append(ctx, ledger.Batch{Log: log, Entries: entries[copied:], If: map[ledger.Log]uint64{log: copied}}); err != nil {
				return err
			}
		}
	}
	return r.cfg.layout().Run(meta.Run).WriteMeta(first.Data)
}
