package swarm

import (
	"context"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
)

// sim drives a scheduler by hand, over a real ledger, in place of the runner.
type sim struct {
	t        require.TestingT
	spec     Spec
	parallel int
	workers  int
	store    ledger.Store
	run      string

	keepFailed bool
	ungated    func(task string) bool

	s        *scheduler // nil while the process is dead
	logs     *reader
	lease    ledger.Lease
	inFlight []start
	checking *check
	keep     int // unless negative, the next write keeps this many records and crashes

	onStep func(step)
}

func newSim(t require.TestingT) *sim {
	return &sim{t: t, spec: Spec{ID: "demo", Hash: "h"}, parallel: 4, store: ledger.Memory(), run: "run", keep: -1}
}

func (m *sim) restored() (*scheduler, *reader) {
	g, err := newGraph(m.spec)
	require.NoError(m.t, err)
	s, logs := newScheduler(g, m.parallel), &reader{store: m.store, run: m.run}
	s.maxWorkers = m.workers
	s.keepFailed = m.keepFailed
	s.ungated = m.ungated
	require.NoError(m.t, logs.restore(context.Background(), s))
	return s, logs
}

func (m *sim) crash() {
	if m.s != nil {
		require.NoError(m.t, m.lease.Release())
	}
	m.s, m.inFlight, m.checking = nil, nil, nil
}

func (m *sim) open() {
	m.crash()
	var err error
	m.lease, err = m.store.Lease(context.Background(), m.run)
	require.NoError(m.t, err)
	m.s, m.logs = m.restored()
	m.advance()
}

func (m *sim) advance() {
	st := m.s.next(step{})
	crashes := m.keep >= 0
	if crashes {
		st, m.keep = step{records: st.records[:min(m.keep, len(st.records))]}, -1
	}
	require.NoError(m.t, write(context.Background(), m.lease, st.records))
	m.onStep(st)
	m.inFlight = append(m.inFlight, st.start...)
	if st.check != nil {
		require.Nil(m.t, m.checking, "two checkpoints at once")
		m.checking = st.check
	}
	if crashes {
		m.crash()
	}
}

// finish ends a task in flight. The caller advances, so that results can share a step.
func (m *sim) finish(id string, r result) {
	at := slices.IndexFunc(m.inFlight, func(s start) bool { return s.attempt.Task.ID == id })
	require.GreaterOrEqual(m.t, at, 0, "%s is not in flight", id)
	m.s.finish(m.inFlight[at].task, r)
	m.inFlight = slices.Delete(m.inFlight, at, at+1)
}

func (m *sim) finishCheck(r result) {
	require.NotNil(m.t, m.checking, "no checkpoint is in flight")
	m.checking = nil
	require.NoError(m.t, m.s.finishCheck(r))
}

func (m *sim) poll() {
	decisions, err := m.logs.newDecisions(context.Background())
	require.NoError(m.t, err)
	m.s.decide(decisions)
	steering, err := m.logs.newSteering(context.Background())
	require.NoError(m.t, err)
	m.s.steer(steering)
	m.advance()
}

// propose moves to a copy of the run without its rejections.
func (m *sim) propose() {
	m.crash()
	copyRun(m.t, m.store, m.run, m.run+"x")
	m.run += "x"
}

func copyRun(t require.TestingT, store ledger.Store, from, to string) {
	for _, log := range []ledger.Log{tasklog.EventsLog, tasklog.ParkedLog, tasklog.ApprovalsLog} {
		batch := ledger.Batch{Log: log}
		for _, r := range records(t, store, from, log) {
			batch.Entries = append(batch.Entries, ledger.Entry{Type: r.Type, Data: r.Data})
		}
		if len(batch.Entries) > 0 {
			_, err := store.Append(context.Background(), to, batch)
			require.NoError(t, err)
		}
	}
}

func records(t require.TestingT, store ledger.Store, run string, log ledger.Log) (all []ledger.Record) {
	for r, err := range store.Read(context.Background(), run, log, 0) {
		require.NoError(t, err)
		all = append(all, r)
	}
	return all
}
