package mission_test

import (
	"context"
	"iter"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/tier"
)

func collectEvents(t *testing.T, events iter.Seq2[mission.Event, error]) (all []mission.Event) {
	t.Helper()
	for e, err := range events {
		require.NoError(t, err)
		all = append(all, e)
	}
	return all
}

func firstError(events iter.Seq2[mission.Event, error]) error {
	for _, err := range events {
		if err != nil {
			return err
		}
	}
	return nil
}

// readingStore calls reading before each read.
type readingStore struct {
	ledger.Store
	reading func()
}

func (s readingStore) Read(ctx context.Context, run string, log ledger.Log, after uint64) iter.Seq2[ledger.Record, error] {
	s.reading()
	return s.Store.Read(ctx, run, log, after)
}

func TestAStartedRunCanBeFollowedAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.cfg.Ledger = ledger.Dir(t.TempDir())
	mayRun := make(chan struct{})
	live, err := mission.Start(t.Context(), r.cfg, func(ctx context.Context, h *mission.Handle) error {
		<-mayRun
		return mission.Options{Units: []mission.Unit{writes("a")}}.Plan()(ctx, h)
	})
	require.NoError(t, err)
	assert.Equal(t, mission.Running, live.Report().Status)
	assert.Equal(t, live.ID(), live.Report().Run)

	// The plan goes on only when the follower has found nothing, and looks again.
	reads := 0
	r.cfg.Ledger = readingStore{r.cfg.Ledger, func() {
		reads++
		if reads == 2 {
			close(mayRun)
		}
	}}
	followed := collectEvents(t, r.runs().Follow(t.Context(), live.ID(), 0))
	report, err := live.Wait()
	require.NoError(t, err)
	assert.Equal(t, live.ID(), report.Run)
	assert.Equal(t, report, live.Report())
	assert.Equal(t, "a\n", r.Read(report.Branch, "a.txt"))
	assert.Equal(t, collectEvents(t, r.runs().Events(t.Context(), live.ID(), 0)), followed)
	assert.Equal(t, followed, collectEvents(t, live.Events(t.Context())))
	assert.Equal(t, followed[3:], collectEvents(t, r.runs().Follow(t.Context(), live.ID(), 3)))

	r.cfg.Owner = "another"
	for _, run := range []string{live.ID(), "absent", "../x"} {
		assert.ErrorIs(t, firstError(r.runs().Follow(t.Context(), run, 0)), mission.ErrUnknownRun, run)
	}
}

func TestAStartedRunIsCancelledAndResumed(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.cfg.Wait = true
	ship := writes("ship")
	ship.Tier = tier.T4
	plan := mission.Options{Units: []mission.Unit{ship}}.Plan()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	live, err := mission.Start(ctx, r.cfg, plan)
	require.NoError(t, err)
	r.cfg.Resume = live.ID()
	var last mission.Event
	for e, err := range live.Events(t.Context()) {
		require.NoError(t, err)
		last = e
		if e.Type == (event.TaskParked{}).Type() {
			_, err := mission.Start(t.Context(), r.cfg, plan)
			assert.ErrorIs(t, err, ledger.ErrLeased)
			assert.ErrorIs(t, err, mission.ErrInvalid)
			cancel()
		}
	}
	<-live.Done()
	report, err := live.Wait()
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, mission.Interrupted, report.Status)
	assert.Equal(t, event.Ended{}.Type(), last.Type)

	require.NoError(t, r.runs().Approve(t.Context(), live.ID(), mission.Decision{Task: "ship", By: "test"}))
	resumed, err := mission.Start(t.Context(), r.cfg, plan)
	require.NoError(t, err)
	assert.Equal(t, live.ID(), resumed.ID())
	news := collectEvents(t, r.runs().Follow(t.Context(), resumed.ID(), last.Seq))
	require.NotEmpty(t, news, "the earlier end is not taken for this one")
	ended, err := news[len(news)-1].Payload()
	require.NoError(t, err)
	assert.Equal(t, event.Ended{Status: mission.Delivered}, ended)
	report, err = resumed.Wait()
	require.NoError(t, err)
	assert.Equal(t, "ship\n", r.Read(report.Branch, "ship.txt"))
}

func TestStartWithBadInput(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	plan := mission.Options{Units: []mission.Unit{{ID: "no-work"}}}.Plan()
	for want, spoil := range map[string]func(*mission.Config){
		"goal":        func(cfg *mission.Config) { cfg.Goal = "" },
		"StateDir":    func(cfg *mission.Config) { cfg.StateDir = "" },
		"unknown run": func(cfg *mission.Config) { cfg.Resume = "absent" },
	} {
		cfg := r.cfg
		spoil(&cfg)
		_, err := mission.Start(t.Context(), cfg, plan)
		assert.ErrorIs(t, err, mission.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}

	live, err := mission.Start(t.Context(), r.cfg, plan)
	require.NoError(t, err)
	assert.ErrorIs(t, firstError(r.runs().Follow(t.Context(), live.ID(), 0)), mission.ErrUnknownRun)
	assert.Empty(t, collectEvents(t, live.Events(t.Context())))
	report, err := live.Wait()
	assert.ErrorIs(t, err, mission.ErrInvalid)
	assert.Empty(t, report.Run)
	listed, err := r.runs().List(t.Context())
	require.NoError(t, err)
	assert.Empty(t, listed)
}

func TestTrackerTakesEventsFromTheMiddleOfARun(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.shellAgent()
	parks := writes("parks", "a")
	parks.Tier = tier.T4
	report, err := r.run(writes("a"), asks("b", "echo b > b.txt", "test -s b.txt"), asks("fails", "echo c > c.txt", "false"), parks)
	require.Error(t, err)
	events := collectEvents(t, r.runs().Events(t.Context(), report.Run, 0))
	for from := range events {
		var tracker mission.Tracker
		for _, e := range events[from:] {
			tracker.Apply(e)
			tracker.Report()
		}
		assert.Equal(t, report.Status, tracker.Report().Status, "from event %d", from+1)
	}
}

func TestCheckBaseline(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	agent := r.shellAgent()
	check := func(guard, proof string) error {
		return mission.CheckBaseline(t.Context(), r.cfg, mission.Options{Guards: []string{guard}, Units: []mission.Unit{asks("a", "touch a", proof)}})
	}
	assert.NoError(t, check("test -f README.md", "test -f a"))
	assert.ErrorContains(t, check("test -f absent", "test -f a"), "test -f absent")
	assert.ErrorContains(t, check("true", "test -f README.md"), "already")
	assert.Empty(t, agent.called())
	listed, err := r.runs().List(t.Context())
	require.NoError(t, err)
	assert.Empty(t, listed)
}
