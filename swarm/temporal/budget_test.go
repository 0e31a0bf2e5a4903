package temporal_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/swarm/temporal"
	"github.com/muster/muster/tier"
)

var _ temporal.Granter = (*budget.Account)(nil)

// newBook returns a run's budget, and what reads its spending from the ledger.
func newBook(t *testing.T, limit tier.USD) (book *budget.Book, spent func() tier.USD) {
	log, err := journal.Open(t.Context(), ledger.Memory(), "run", func(ledger.Record) {})
	require.NoError(t, err)
	return budget.New(log, limit, journal.Spending{}, nil), func() tier.USD {
		return journal.View(log, func(s *journal.State) tier.USD { return s.Spending.Cost })
	}
}

// Each request may cost $1 and costs $0.25, so every job outgrows its grants,
// while more jobs are queued than the budget could give a grant to.
func testTightBudget(t *testing.T, r *rig) {
	const jobs, turns = 6, 4
	m := modeltest.Start(t, func(req modeltest.Request) modeltest.Reply {
		reply := bash(fmt.Sprint("touch f", req.Turn()))
		if req.Turn() == turns-1 {
			reply = modeltest.Say("Done.")
		}
		reply.Usage = &tier.Usage{Output: 250}
		return reply
	}).Model("m", tier.T1)
	m.InputPer1k, m.OutputPer1k, m.MaxOutputTokens = tier.Dollars(0), tier.Dollars(1), 1000
	cfg := withModels()
	cfg.Slots = 3
	r.worker(cfg)
	book, spent := newBook(t, tier.Dollars(jobs*turns*0.25+0.75)) // the last request just fits
	var all []<-chan ending
	for range jobs {
		all = append(all, r.launch(t.Context(), r.agentJob(m), job.Hooks{Meter: book.Account("task")}))
	}
	for _, done := range all {
		require.NoError(t, receive(t, done, "a job").err)
	}
	assert.InDelta(t, jobs*turns*0.25, spent().Float(), 1e-9)

	_, err := r.run(r.agentJob(m), job.Hooks{Meter: book.Account("task")})
	require.ErrorIs(t, err, model.ErrBudget)
	assert.InDelta(t, jobs*turns*0.25, spent().Float(), 1e-9)
}

func testOrphan(t *testing.T, r *rig) {
	var log text
	cfg := r.cfg
	r.cfg.Patience, r.cfg.Log = 100*time.Millisecond, slog.New(slog.NewTextHandler(&log, nil))
	r.worker(withModels())
	r.cfg = cfg
	models := modeltest.Start(t, modeltest.Turns(modeltest.Say("Done.")))
	j := r.agentJob(models.Model("m", tier.T1))
	j.Repo = r.ws.URL()
	require.NoError(t, r.ws.Share(t.Context(), j.Run, j.Commit))
	require.NoError(t, r.client.Abandon(t.Context(), j))
	log.await(t, "no coordinator answered")
	r.history(j.ID) // returns when the workflow has ended

	var meter till
	_, err := r.run(j, job.Hooks{Meter: &meter})
	require.ErrorIs(t, err, job.ErrEarlier)
	assert.Empty(t, models.Requests())
	assert.Zero(t, meter.paid.Float())
}

// slowMeter has no room until its channel is closed.
type slowMeter struct {
	till
	room chan struct{}
}

func (m *slowMeter) Reserve(ctx context.Context, model tier.Model, worst tier.USD) (func(model.Charge) error, error) {
	select {
	case <-m.room:
		return m.till.Reserve(ctx, model, worst)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func testSlowGrant(t *testing.T, r *rig) {
	r.worker(withModels())
	r.cfg.Patience = 8 * time.Second
	r.reconnect()
	models := modeltest.Start(t, modeltest.Turns(modeltest.Say("Done.")))
	j := r.agentJob(models.Model("m", tier.T1))
	meter := &slowMeter{room: make(chan struct{})}
	done := r.launch(t.Context(), j, job.Hooks{Meter: meter})
	require.Eventually(t, func() bool {
		events := r.client.SDK().GetWorkflowHistory(t.Context(), j.ID, "", false, 0)
		for events.HasNext() {
			event, err := events.Next()
			if err != nil || event.GetWorkflowExecutionSignaledEventAttributes().GetSignalName() == "grant" {
				return err == nil
			}
		}
		return false
	}, patience, 200*time.Millisecond, "the worker is told to wait")
	assert.Empty(t, models.Requests())
	close(meter.room)
	require.NoError(t, receive(t, done, "the job").err)
	assert.Len(t, models.Requests(), 1)
}
