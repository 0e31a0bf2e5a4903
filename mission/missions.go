package mission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/tier"
)

// missions is what a session knows of its plan's calls of [Handle.Mission].
type missions struct {
	// turn lets one run at a time, and guards all below but result.
	turn sync.Mutex
	// stored are the specs in the ledger, and called those that the plan has got to.
	stored map[ids.Mission]journal.Spec
	called spec.Missions
	// shortfall is the first error of a mission that the plan may go on from.
	shortfall error

	mu sync.Mutex
	// result is the commit that the last of them ended on, if any has.
	result ids.Commit
}

// mission implements [host].
func (s *session) mission(ctx context.Context, opts Options) (MissionReport, error) {
	ms := &s.missions
	ms.turn.Lock()
	defer ms.turn.Unlock()
	if err := s.haltedBy(); err != nil {
		return MissionReport{}, err
	}
	m, err := s.loadOrStore(ctx, ids.NthMission(len(ms.called)+1), opts)
	if _, mistaken := errors.AsType[Mistakes](err); mistaken {
		return MissionReport{}, err
	}
	if err != nil {
		return MissionReport{}, s.halt(err)
	}
	ms.called = append(ms.called, m)
	s.engine.Add(m)

	steered, err := s.isSteered(ctx, m.ID)
	if err != nil {
		return MissionReport{}, s.halt(err)
	}
	state := journal.View(s.journal, func(s *journal.State) journal.Mission { return *s.Mission(m.ID) })
	finished := state.Finished
	_, closed := ms.stored[ids.NthMission(len(ms.called)+1)]
	if closed && steered {
		return MissionReport{}, s.halt(invalid("a unit of %s is to be retried, and later missions are built on that one: amend the run, which carries them along", m.ID))
	}
	if finished == nil || (finished.Error != "" || state.Reopened || steered) && !closed {
		// A person who has named the units to go on with does not pay for the other failures again.
		keepFailed := steered || journal.View(s.journal, func(s *journal.State) bool { return !s.FreshAttempts })
		finished, err = s.runMission(ctx, m, keepFailed)
		if err != nil {
			return s.missionReport(m.ID), s.halt(err)
		}
	}
	ms.mu.Lock()
	ms.result = finished.Commit
	ms.mu.Unlock()
	if finished.Error != "" {
		err = restoreError(finished.Origin, finished.Cause, finished.Error)
	}
	if ms.shortfall == nil {
		ms.shortfall = err
	}
	return s.missionReport(m.ID), err
}

// isSteered reports whether an answer or a retry waits for one of the mission's units.
func (s *session) isSteered(ctx context.Context, id ids.Mission) (bool, error) {
	all, err := journal.ReadSteering(ctx, s.cfg.Ledger, s.id)
	pending := journal.View(s.journal, func(s *journal.State) []journal.Steering { return s.Pending(all) })
	return slices.ContainsFunc(pending, func(st journal.Steering) bool { return st.Unit.Mission() == id }), err
}

// runMission runs a mission until nothing more of it can run, and records that.
// Its error is one that the plan cannot go on from.
func (s *session) runMission(ctx context.Context, m *spec.Mission, keepFailed bool) (*event.Finished, error) {
	err := s.engine.Run(ctx, m, keepFailed)
	final := err == nil
	if errors.Is(err, swarm.ErrFailed) || errors.Is(err, swarm.ErrParked) || errors.Is(err, swarm.ErrRejected) {
		final, err = shortfall(s.report(), m.ID, err)
	}
	if !final {
		return nil, err
	}
	finished := &event.Finished{Mission: m.ID, Commit: s.engine.Checked(), Origin: fault.OriginOf(err), Cause: fault.CauseOf(err)}
	if err != nil {
		finished.Error = err.Error()
	}
	return finished, s.journal.Record(ctx, *finished)
}

// restoreError makes an error of a failure that the ledger has.
func restoreError(origin fault.Origin, cause fault.Cause, message string) error {
	err := fault.Because(cause, fault.Wrap(origin, errors.New(message)))
	if cause == fault.Budget {
		return kindError{err, model.ErrBudget}
	}
	return err
}

// loadOrStore returns a mission whose spec is stored: the one that the run has,
// if opts are what that was made from, or else a new one.
func (s *session) loadOrStore(ctx context.Context, id ids.Mission, opts Options) (m *spec.Mission, err error) {
	x, err := s.draft.complete(ctx, id, opts, s.start())
	if err != nil {
		return nil, err
	}
	stored, known := s.missions.stored[id]
	if known {
		m, err = s.load(ctx, stored, x.Options)
	} else {
		m, stored, err = s.store(ctx, id, x.Options)
	}
	if err != nil {
		return nil, x.onPlan(err)
	}
	if journal.View(s.journal, func(s *journal.State) bool { return s.Mission(id) == nil }) {
		if err := s.announce(ctx, m); err != nil {
			return nil, err
		}
	}
	return m, s.dir.WriteSpec(string(id), specView(m.Graph.Hash, stored))
}

// announce records a mission's outline, with what it takes over from an amended run.
func (s *session) announce(ctx context.Context, m *spec.Mission) (err error) {
	outline := m.Outline()
	outline.Carried, err = s.draft.carried(ctx, m, s.start())
	if err == nil && outline.Carried != nil {
		err = s.draft.keepCarried(ctx, outline.Carried)
	}
	if err != nil {
		return err
	}
	return s.journal.Record(ctx, outline)
}

// start returns the commit that the plan's next call builds on.
func (s *session) start() ids.Commit {
	s.missions.mu.Lock()
	defer s.missions.mu.Unlock()
	return cmp.Or(s.missions.result, s.draft.created.Base)
}

func (s *session) load(ctx context.Context, stored journal.Spec, opts Options) (*spec.Mission, error) {
	if differ := differences(stored.Mission, stored.Options, opts.parts()); len(differ) > 0 {
		return nil, mismatch(s.id, differ)
	}
	m, err := readSpec(stored)
	if err != nil {
		return nil, err
	}
	return m, s.begin(ctx)
}

// store makes a new mission, checks that this run can do it, has it confirmed,
// begins the run, and stores its spec.
func (s *session) store(ctx context.Context, id ids.Mission, opts Options) (m *spec.Mission, stored journal.Spec, err error) {
	d := s.draft
	m, err = d.compile(id, opts, s.missions.called)
	if err != nil {
		return nil, stored, err
	}
	if err := d.checkAccess(m); err != nil {
		return nil, stored, err
	}
	if s.cfg.Confirm != nil {
		preview, err := d.previewMission(ctx, m, opts, s.start(), s.left())
		if err == nil {
			err = s.confirm(ctx, preview)
		}
		if err != nil {
			return nil, stored, err
		}
	}
	if err := s.begin(ctx); err != nil {
		return nil, stored, err
	}
	stored = journal.Spec{Mission: id, Options: opts.parts(), Models: modelsOf(m)}
	stored.Canonical, err = m.Graph.Canonical()
	if err != nil {
		return nil, stored, err
	}
	return m, stored, s.journal.RecordIn(ctx, journal.SpecsLog, stored)
}

func readSpec(stored journal.Spec) (*spec.Mission, error) {
	graph, err := swarm.ParseSpec(stored.Canonical)
	if err != nil {
		return nil, fmt.Errorf("reading the spec of %s: %w", stored.Mission, err)
	}
	return spec.Decode(graph, stored.Models)
}

// specView is the spec for people: the bytes that were hashed, with their hash.
func specView(hash string, stored journal.Spec) []byte {
	return fmt.Appendf(nil, `{"hash":%q,%s`, hash, stored.Canonical[1:])
}

// modelsOf returns the models that the mission's units start on.
func modelsOf(m *spec.Mission) tier.Registry {
	var used tier.Registry
	for _, u := range m.Units {
		if _, seen := used.Find(u.Model); !seen && u.Model != "" {
			model, _ := m.Models.Find(u.Model)
			used = append(used, model)
		}
	}
	return used
}

func (s *session) missionReport(id ids.Mission) MissionReport {
	r := s.report()
	m := r.Missions[slices.IndexFunc(r.Missions, func(m MissionReport) bool { return m.ID == string(id) })]
	m.Units = slices.DeleteFunc(r.Units, func(u UnitReport) bool { return u.Mission != m.ID })
	return m
}

// shortfall says why a mission was not delivered in full, and whether that is
// final: nothing of it waits for a person, for money or for the machine.
// What a resume can mend comes first, then failed work, then what is parked.
func shortfall(r Report, mission ids.Mission, cause error) (final bool, err error) {
	var failed []UnitReport
	var asking, parked, rejected []string
	for _, u := range slices.Concat(r.Units, r.Milestones) {
		switch {
		case u.Mission != string(mission):
		case u.Status == Failed:
			failed = append(failed, u)
		case u.Question != "":
			asking = append(asking, u.ID)
		case u.Status == Parked:
			parked = append(parked, u.ID)
		case u.Status == Rejected:
			rejected = append(rejected, u.ID)
		}
	}
	switch {
	case len(failed) > 0:
		worst := slices.MaxFunc(failed, func(a, b UnitReport) int { return urgency(a) - urgency(b) })
		others := ""
		if len(failed) > 1 {
			others = fmt.Sprintf(" (and %d more)", len(failed)-1)
		}
		err = restoreError(worst.Origin, worst.Cause, fmt.Sprintf("%s failed%s: %s", worst.ID, others, worst.Error))
		if worst.Cause == fault.UsageLimit && !r.ResumeAt.IsZero() {
			err = fault.LimitedUntil(r.ResumeAt, err)
		}
		return urgency(worst) == 0 && len(parked)+len(asking) == 0, err
	case len(asking) > 0:
		return false, fault.Errorf(fault.Policy, "%w: %s must be answered", ErrParked, some(asking))
	case len(parked) > 0:
		return false, fault.Errorf(fault.Policy, "%w: %s must be approved or rejected", ErrParked, some(parked))
	case len(rejected) > 0:
		return true, fault.Errorf(fault.Policy, "rejected: %s", some(rejected))
	}
	return false, cause
}

// urgency ranks failures by how much a resume can do about them. It is zero for
// a unit's own failed work.
func urgency(u UnitReport) int {
	switch {
	case u.Origin == fault.Infra:
		return 3
	case u.Cause == fault.Budget:
		return 2
	case u.Origin == fault.Policy:
		return 1
	}
	return 0
}

// some lists the first few names.
func some(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
