package mission

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// Runs reads stored runs and takes decisions on them, also while they are
// live in another process. It holds nothing open.
type Runs struct{ cfg Config }

// Open returns the runs of cfg's Owner in its StateDir and Ledger. Calls that
// read the repository also use its Env, Credentials and Sandbox.
func Open(cfg Config) (*Runs, error) {
	cfg, err := cfg.withStores()
	if err != nil {
		return nil, err
	}
	return &Runs{cfg}, nil
}

// meta returns a run's first record. Another owner's run is unknown.
func (r *Runs) meta(ctx context.Context, run string) (meta event.Created, err error) {
	if err := ledger.CheckName(run); err != nil {
		return meta, invalid("%w: %w", ErrUnknownRun, err)
	}
	for rec, err := range r.cfg.Ledger.Read(ctx, run, tasklog.EventsLog, 0) {
		if err != nil {
			return meta, err
		}
		payload, err := event.Decode(rec)
		if err != nil {
			return meta, err
		}
		meta, _ = payload.(event.Created)
		break
	}
	if meta.Run == "" || r.cfg.Owner != "" && r.cfg.Owner != meta.Owner {
		return event.Created{}, invalid("%w %q: list the runs, or look in another state dir", ErrUnknownRun, run)
	}
	return meta, journal.CheckVersion(meta)
}

// Events yields the events of a run whose Seq is above after.
func (r *Runs) Events(ctx context.Context, run string, after uint64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		if _, err := r.meta(ctx, run); err != nil {
			yield(Event{}, err)
			return
		}
		for rec, err := range r.cfg.Ledger.Read(ctx, run, tasklog.EventsLog, after) {
			if !yield(Event{Run: run, Record: rec}, err) || err != nil {
				return
			}
		}
	}
}

// fold returns a run's state after its pending steering, and at least the events that
// wanted accepts; nil accepts all.
func (r *Runs) fold(ctx context.Context, run string, wanted func(eventType string) bool) (*journal.State, error) {
	if _, err := r.meta(ctx, run); err != nil {
		return nil, err
	}
	// Asked first, as a run that ends in between has its end among the events.
	live, err := r.cfg.Ledger.Leased(ctx, run)
	if err != nil {
		return nil, err
	}
	steering, err := journal.ReadSteering(ctx, r.cfg.Ledger, run)
	if err != nil {
		return nil, err
	}
	s := new(journal.State)
	for rec, err := range r.cfg.Ledger.Read(ctx, run, tasklog.EventsLog, 0) {
		if err != nil {
			return nil, err
		}
		// It takes all the events to tell which of the steering is pending.
		if wanted != nil && len(steering) == 0 && !wanted(rec.Type) {
			continue
		}
		if _, err := s.Apply(rec); err != nil {
			return nil, err
		}
	}
	if !live {
		s.Interrupt()
	}
	s.Anticipate(steering)
	return s, nil
}

// only accepts the events of the given types.
func only(types ...event.Payload) func(string) bool {
	return func(name string) bool {
		return slices.ContainsFunc(types, func(p event.Payload) bool { return p.Type() == name })
	}
}

// report presents a state that was folded from the ledger.
func (r *Runs) report(s *journal.State) Report {
	report := reportOf(s)
	report.Dir = string(r.cfg.layout().Run(report.Run))
	return report
}

// Status reports on a run. One that was killed is [Interrupted].
func (r *Runs) Status(ctx context.Context, run string) (Report, error) {
	s, err := r.fold(ctx, run, nil)
	if err != nil {
		return Report{}, err
	}
	return r.reportWithParks(ctx, s)
}

func (r *Runs) reportWithParks(ctx context.Context, s *journal.State) (Report, error) {
	report := r.report(s)
	err := addParked(ctx, r.cfg.Ledger, &report)
	return report, err
}

// List reports on each run, newest first, without its units. A run that cannot
// be read is listed as failed, with the reason, unless Owner is set.
func (r *Runs) List(ctx context.Context) ([]Report, error) {
	ids, err := r.cfg.Ledger.Runs(ctx)
	if err != nil {
		return nil, err
	}
	reports := []Report{}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(8)
	for _, run := range ids {
		group.Go(func() error {
			report, err := r.summary(ctx, run)
			if errors.Is(err, ErrUnknownRun) || err != nil && r.cfg.Owner != "" || ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				report = unstarted(ctx, err)
				report.Run = run
			}
			mu.Lock()
			defer mu.Unlock()
			reports = append(reports, report)
			return nil
		})
	}
	err = group.Wait()
	slices.SortFunc(reports, func(a, b Report) int { return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(b.Run, a.Run)) })
	return reports, err
}

func (r *Runs) summary(ctx context.Context, run string) (Report, error) {
	s, err := r.fold(ctx, run, only(
		event.Created{}, event.Opened{}, event.Ended{}, event.Closed{}, event.Inherited{}, event.Delivered{}, event.Warning{},
		event.Reserved{}, event.Settled{}, event.Working{},
	))
	if err != nil {
		return Report{}, err
	}
	report := r.report(s)
	report.Units = report.Units[:0]
	return report, nil
}

// Latest returns the id of the run that was started last, in any repository.
// [Runs.LatestIn] keeps to one.
func (r *Runs) Latest(ctx context.Context) (string, error) {
	ids, err := r.cfg.Ledger.Runs(ctx)
	if err != nil {
		return "", err
	}
	var latest event.Created
	for _, run := range slices.Backward(ids) {
		// Ids sort by the second in which they were made.
		if latest.Run != "" && run < latest.Run[:strings.LastIndexByte(latest.Run, '-')+1] {
			break
		}
		meta, err := r.meta(ctx, run)
		if err != nil && !errors.Is(err, ErrUnknownRun) {
			return "", err
		}
		if meta.Created.After(latest.Created) {
			latest = meta
		}
	}
	if latest.Run == "" {
		return "", invalid("%w: there is no run yet", ErrUnknownRun)
	}
	return latest.Run, nil
}

// Log is the file with a task's output, over all its attempts.
type Log struct {
	Task string `json:"task"`
	Path string `json:"path"`
}

// Logs lists a run's logs on this machine: all of them, or those of one task or
// unit. A task that printed nothing has none. They grow while the run is live.
func (r *Runs) Logs(ctx context.Context, run, task string) ([]Log, error) {
	s, err := r.fold(ctx, run, only(event.MissionStored{}))
	if err != nil {
		return nil, err
	}
	files, err := r.cfg.layout().Run(run).Logs()
	if err != nil {
		return nil, err
	}
	logs := []Log{}
	for _, f := range files {
		id := ids.Task(f.Task)
		names := []string{"", f.Task, id.Local(), string(id.Unit()), id.Unit().Name(), string(id.Unit().Mission())}
		if slices.Contains(names, task) {
			logs = append(logs, Log{f.Task, f.Path})
		}
	}
	if len(logs) == 0 && task != "" && s.Unit(ids.Task(task).Unit()) == nil {
		_, err = findUnit(s, task)
	}
	return logs, err
}

// findUnit returns the unit with this id, or the only one with this name.
func findUnit(s *journal.State, name string) (*journal.Unit, error) {
	if u := s.Unit(ids.Unit(name)); u != nil {
		return u, nil
	}
	var found []string
	for _, m := range s.Missions {
		if id := m.ID.Unit(name); s.Unit(id) != nil {
			found = append(found, string(id))
		}
	}
	switch len(found) {
	case 0:
		return nil, invalid("the run has no unit or task %q", name)
	case 1:
		return s.Unit(ids.Unit(found[0])), nil
	}
	return nil, invalid("%q may be %s: give the whole id", name, strings.Join(found, " or "))
}
