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
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/swarm"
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
func (r *Runs) meta(ctx context.Context, run string) (meta journal.Meta, err error) {
	if err := ledger.CheckName(run); err != nil {
		return meta, invalid("%w: %w", ErrUnknownRun, err)
	}
	for rec, err := range r.cfg.Ledger.Read(ctx, run, swarm.EventsLog, 0) {
		if err == nil && rec.Type == journal.TypeCreated {
			err = journal.Decode(rec, func(m journal.Meta) { meta = m })
		}
		if err != nil {
			return meta, err
		}
		break
	}
	if meta.Run == "" || r.cfg.Owner != "" && r.cfg.Owner != meta.Owner {
		return journal.Meta{}, invalid("%w %q: list the runs, or look in another state dir", ErrUnknownRun, run)
	}
	return meta, meta.Check()
}

// Events yields the events of a run whose Seq is above after.
func (r *Runs) Events(ctx context.Context, run string, after uint64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		if _, err := r.meta(ctx, run); err != nil {
			yield(Event{}, err)
			return
		}
		for rec, err := range r.cfg.Ledger.Read(ctx, run, swarm.EventsLog, after) {
			if !yield(Event{Run: run, Record: rec}, err) || err != nil {
				return
			}
		}
	}
}

// fold reports on a run from the events that wanted accepts.
func (r *Runs) fold(ctx context.Context, run string, wanted func(eventType string) bool) (*Tracker, error) {
	if _, err := r.meta(ctx, run); err != nil {
		return nil, err
	}
	// Asked first, as a run that ends in between has its end among the events.
	live, err := r.cfg.Ledger.Leased(ctx, run)
	if err != nil {
		return nil, err
	}
	t := new(Tracker)
	for rec, err := range r.cfg.Ledger.Read(ctx, run, swarm.EventsLog, 0) {
		if err != nil {
			return nil, err
		}
		if wanted == nil || wanted(rec.Type) {
			t.Apply(Event{Run: run, Record: rec})
		}
	}
	t.report.Dir = string(r.cfg.layout().Run(run))
	if s := t.report.Status; !live && (s == Running || s == "") {
		t.report.Status = Interrupted
		t.idle()
	}
	return t, nil
}

// Status reports on a run. One that was killed is [Interrupted].
func (r *Runs) Status(ctx context.Context, run string) (Report, error) {
	t, err := r.fold(ctx, run, nil)
	if err != nil {
		return Report{}, err
	}
	report := t.Report()
	return report, addParked(ctx, r.cfg.Ledger, &report)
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
	t, err := r.fold(ctx, run, func(typ string) bool {
		return strings.HasPrefix(typ, "run.") || strings.HasPrefix(typ, "budget.") || typ == journal.TypeWorking
	})
	if err != nil {
		return Report{}, err
	}
	return t.Report(), nil
}

// Latest returns the id of the run that was started last.
func (r *Runs) Latest(ctx context.Context) (string, error) {
	ids, err := r.cfg.Ledger.Runs(ctx)
	if err != nil {
		return "", err
	}
	var latest journal.Meta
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
	t, err := r.fold(ctx, run, func(typ string) bool { return typ == journal.TypeStored })
	if err != nil {
		return nil, err
	}
	files, err := r.cfg.layout().Run(run).Logs()
	if err != nil {
		return nil, err
	}
	logs := []Log{}
	for _, f := range files {
		_, inMission, _ := strings.Cut(f.Task, "/")
		if task == "" || strings.HasPrefix(f.Task+"/", task+"/") || strings.HasPrefix(inMission+"/", task+"/") {
			logs = append(logs, Log{f.Task, f.Path})
		}
	}
	if len(logs) == 0 && task != "" && t.unit(task) == nil {
		_, err = t.find(task)
	}
	return logs, err
}

// find returns the unit with this task id, or the only one with this name.
func (t *Tracker) find(name string) (*tracked, error) {
	if u := t.byTask[name]; u != nil {
		return u, nil
	}
	var found []string
	for _, m := range t.report.Missions {
		if t.byTask[m.ID+"/"+name] != nil {
			found = append(found, m.ID+"/"+name)
		}
	}
	switch len(found) {
	case 0:
		return nil, invalid("the run has no unit or task %q", name)
	case 1:
		return t.byTask[found[0]], nil
	}
	return nil, invalid("%q may be %s: give the whole id", name, strings.Join(found, " or "))
}
