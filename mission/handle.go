package mission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm"
)

// Handle is a plan's access to its run. Its methods may be called at once,
// until the plan returns.
type Handle struct {
	s *session
	// ctx ends when the plan returns.
	ctx   context.Context
	calls sync.WaitGroup
	// turn lets one mission run at a time.
	turn     sync.Mutex
	missions int

	firstQuestion sync.Once
	unconfirmed   error

	mu sync.Mutex
	// commit is the result of the missions so far, which questions see.
	commit string
	// halted is an error after which the plan may do no more.
	halted error
	// shortfall is the first error of a mission that the plan may go on from.
	shortfall error
	over      bool
}

// RunID returns the id of the run.
func (h *Handle) RunID() string { return h.s.meta.Run }

// enter admits a call. The caller must call leave.
func (h *Handle) enter(ctx context.Context) (_ context.Context, leave func(), err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.over {
		return nil, nil, invalid("the plan has returned, and its handle is of no more use")
	}
	if h.halted != nil {
		return nil, nil, h.halted
	}
	h.calls.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(h.ctx, cancel)
	return ctx, func() { stop(); cancel(); h.calls.Done() }, nil
}

func (h *Handle) wait() {
	h.mu.Lock()
	h.over = true
	h.mu.Unlock()
	h.calls.Wait()
}

func (h *Handle) halt(err error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.halted == nil {
		h.halted = err
	}
	return err
}

// Mission runs one mission on the result of those before it, and delivers what
// passes. The n-th is named mission-<n>; they run one at a time.
//
// The error is nil if every unit was delivered or skipped. If units failed by
// their own work or were rejected, the plan may go on, though the run will not
// count as delivered; a resume then retries them only if no later mission has
// been stored. A [Mistakes] stores nothing, and the plan may try other options.
// After any other error, [ErrParked] among them, every call returns that error.
func (h *Handle) Mission(ctx context.Context, opts Options) (MissionReport, error) {
	h.turn.Lock()
	defer h.turn.Unlock()
	ctx, leave, err := h.enter(ctx)
	if err != nil {
		return MissionReport{}, err
	}
	defer leave()
	s, id := h.s, fmt.Sprintf("mission-%d", h.missions+1)
	m, err := s.mission(ctx, id, opts)
	if _, ok := errors.AsType[Mistakes](err); ok {
		return MissionReport{}, err
	} else if err != nil {
		return MissionReport{}, h.halt(err)
	}
	h.missions++
	s.engine.Add(m)

	finished := journal.View(s.journal, func(s *journal.State) journal.Finished { return s.Finished[id] })
	_, succeeded := s.specs[fmt.Sprintf("mission-%d", h.missions+1)]
	if finished.Mission == "" || finished.Error != "" && !succeeded {
		err := s.engine.Run(ctx, m)
		final := true
		if errors.Is(err, swarm.ErrFailed) || errors.Is(err, swarm.ErrParked) || errors.Is(err, swarm.ErrRejected) {
			final, err = shortfall(s.report(), id, err)
		} else if err != nil {
			final = false
		}
		if fault.OriginOf(err) == fault.Policy && s.engine.OutOfBudget() && !errors.Is(err, ErrParked) {
			err = kindError{err, model.ErrBudget} // a task's error comes back from the ledger as text
		}
		if !final {
			return s.missionReport(id), h.halt(err)
		}
		finished = journal.Finished{Mission: id, Commit: s.engine.Checked(), Origin: fault.OriginOf(err)}
		if err != nil {
			finished.Error = err.Error()
		}
		if err := s.journal.Record(ctx, finished); err != nil {
			return s.missionReport(id), h.halt(err)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.commit = finished.Commit; finished.Error != "" {
		if err = fault.Wrap(finished.Origin, errors.New(finished.Error)); h.shortfall == nil {
			h.shortfall = err
		}
	}
	return s.missionReport(id), err
}

func (s *session) missionReport(id string) MissionReport {
	r := s.report()
	i := slices.IndexFunc(r.Missions, func(m MissionReport) bool { return m.ID == id })
	m := r.Missions[i]
	m.Units = slices.DeleteFunc(r.Units, func(u UnitReport) bool { return u.Mission != id })
	return m
}

// shortfall says why a mission was not delivered in full, and whether that is
// final: nothing of it waits for a person, for money or for the machine.
// What a resume can mend comes first, then failed work, then what is parked.
func shortfall(r Report, mission string, cause error) (final bool, err error) {
	var failed []UnitReport
	var parked, rejected []string
	for _, u := range slices.Concat(r.Units, r.Milestones) {
		switch {
		case u.Mission != mission:
		case u.Status == Failed:
			failed = append(failed, u)
		case u.Status == Parked:
			parked = append(parked, u.ID)
		case u.Status == Rejected:
			rejected = append(rejected, u.ID)
		}
	}
	switch {
	case len(failed) > 0:
		rank := func(u UnitReport) int { return slices.Index([]fault.Origin{fault.Policy, fault.Infra}, u.Origin) }
		worst := slices.MaxFunc(failed, func(a, b UnitReport) int { return rank(a) - rank(b) })
		others := ""
		if len(failed) > 1 {
			others = fmt.Sprintf(" (and %d more)", len(failed)-1)
		}
		return rank(worst) < 0 && len(parked) == 0, fault.Errorf(worst.Origin, "%s failed%s: %s", worst.ID, others, worst.Error)
	case len(parked) > 0:
		return false, fault.Errorf(fault.Policy, "%w: %s must be approved or rejected", ErrParked, some(parked))
	case len(rejected) > 0:
		return true, fault.Errorf(fault.Policy, "rejected: %s", some(rejected))
	}
	return false, cause
}

// some lists the first few ids.
func some(ids []string) string {
	const shown = 5
	if len(ids) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(ids[:shown], ", "), len(ids)-shown)
	}
	return strings.Join(ids, ", ")
}
