package swarm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVar); role != "" {
		os.Exit(child(role, os.Args[1]))
	}
	goleak.VerifyTestMain(m)
}

// calls is an executor that lists what it is given, and then calls then.
type calls struct {
	mu   sync.Mutex
	ids  []string
	then func(context.Context, Attempt) error
}

func (c *calls) Execute(ctx context.Context, a Attempt) (Outcome, error) {
	c.mu.Lock()
	c.ids = append(c.ids, a.Task.ID)
	c.mu.Unlock()
	if c.then == nil {
		return Outcome{}, nil
	}
	return Outcome{}, c.then(ctx, a)
}

func doing(f func(context.Context, Attempt) error) *calls { return &calls{then: f} }

func flat(ids ...string) (spec Spec) {
	for _, id := range ids {
		spec.Tasks = append(spec.Tasks, Task{ID: id})
	}
	return spec
}

func statuses(r Report) (all []Status) {
	for _, t := range r.Tasks {
		all = append(all, t.Status)
	}
	return all
}

// tapped is a lease whose appends go through before.
type tapped struct {
	ledger.Lease
	before func(ledger.Batch) error
}

func (l tapped) Append(ctx context.Context, b ledger.Batch) ([]ledger.Record, error) {
	if err := l.before(b); err != nil {
		return nil, err
	}
	return l.Lease.Append(ctx, b)
}

func tap(t *testing.T, executor Executor, before func(ledger.Batch) error) Config {
	store := ledger.Memory()
	lease, err := store.Lease(t.Context(), "run")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, lease.Release()) })
	return Config{Executor: executor, Ledger: store, Run: "run", Lease: tapped{lease, before}}
}

func TestAChainCostsOneAppendATaskAndStartsAfterIt(t *testing.T) {
	appends := 0
	cfg := tap(t, nil, func(ledger.Batch) error { appends++; return nil })
	cfg.Executor = doing(func(_ context.Context, a Attempt) error {
		log := records(t, cfg.Ledger, "run", tasklog.EventsLog)
		last := log[len(log)-1]
		assert.Equal(t, `task.started {"task":"`+a.Task.ID+`","attempt":1}`, last.Type+" "+string(last.Data))
		assert.Equal(t, KindWorker, a.Task.Kind)
		return nil
	})
	_, err := Run(t.Context(), chain(50), cfg)
	require.NoError(t, err)
	require.Equal(t, 51, appends)
	leased, err := cfg.Ledger.Leased(t.Context(), "run")
	require.NoError(t, err)
	require.True(t, leased, "the caller's lease was released")
}

func TestResultsThatWaitTogetherShareAnAppend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		appends := 0
		cfg := tap(t, &calls{}, func(ledger.Batch) error { appends++; time.Sleep(time.Second); return nil })
		cfg.Parallel = 100
		spec := chain(100)
		for i := range spec.Tasks {
			spec.Tasks[i].Needs = nil
		}
		_, err := Run(t.Context(), spec, cfg)
		require.NoError(t, err)
		require.LessOrEqual(t, appends, 3)
	})
}

func TestParallelIsABoundThatIsReached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := Run(t.Context(), flat("a", "b", "c", "d", "e", "f", "g"), Config{Parallel: 3,
			Executor: doing(func(context.Context, Attempt) error { time.Sleep(time.Hour); return nil })})
		require.NoError(t, err)
		require.Equal(t, 3*time.Hour, time.Since(began)) // on synctest's clock
	})
}

func TestHowATaskFails(t *testing.T) {
	var nilRedo *Redo
	tests := map[string]struct {
		do     func(context.Context) (Outcome, error)
		origin fault.Origin
		text   string
	}{
		"origin":     {func(context.Context) (Outcome, error) { return Outcome{}, fault.Errorf(fault.Model, "no\xff") }, fault.Model, "no\uFFFD"},
		"timeout":    {func(ctx context.Context) (Outcome, error) { <-ctx.Done(); return Outcome{}, ctx.Err() }, fault.Code, "timed out after 1m0s"},
		"panic":      {func(context.Context) (Outcome, error) { panic("boom") }, fault.Infra, "run_test.go"},
		"goexit":     {func(context.Context) (Outcome, error) { runtime.Goexit(); return Outcome{}, nil }, fault.Infra, "Goexit"},
		"nil redo":   {func(context.Context) (Outcome, error) { return Outcome{}, nilRedo }, fault.Infra, "panic"},
		"bad output": {func(context.Context) (Outcome, error) { return Outcome{Output: raw("{")}, nil }, fault.Infra, "not JSON"},
		"bad state":  {func(context.Context) (Outcome, error) { return Outcome{}, &Redo{State: raw("{")} }, fault.Infra, "not JSON"},
		"last attempt": {func(context.Context) (Outcome, error) {
			return Outcome{}, fmt.Errorf("wrapped: %w", &Redo{Feedback: "red"})
		}, fault.Code, "red"},
		"redo and error": {func(context.Context) (Outcome, error) {
			return Outcome{}, fault.Wrap(fault.Policy, errors.Join(&Redo{Task: "other", Free: true}, errors.New("budget")))
		}, fault.Policy, "budget"},
		"redos that never apply": {func(context.Context) (Outcome, error) { return Outcome{}, &Redo{Task: "other", Free: true, Serial: 1} }, fault.Infra, "100 redos in a row"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				spec := Spec{Tasks: []Task{{ID: "bad", Timeout: time.Minute}, {ID: "child", Needs: []string{"bad"}}, {ID: "other"}}}
				report, err := Run(t.Context(), spec, Config{Executor: ExecutorFunc(func(ctx context.Context, a Attempt) (Outcome, error) {
					if a.Task.ID == "bad" {
						return tt.do(ctx)
					}
					return Outcome{}, nil
				})})
				require.ErrorIs(t, err, ErrFailed)
				require.ErrorContains(t, err, tt.text)
				require.Equal(t, tt.origin, fault.OriginOf(err))
				require.Equal(t, []Status{Failed, Blocked, Done}, statuses(report))
			})
		})
	}
}

func TestARedoCancelsRunningDescendants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spec := Spec{Tasks: []Task{{ID: "work", Attempts: 2}, {ID: "slow", Needs: []string{"work"}}, {ID: "quick", Needs: []string{"work"}}}}
		var cancelled atomic.Bool
		_, err := Run(t.Context(), spec, Config{Executor: doing(func(ctx context.Context, a Attempt) error {
			switch {
			case a.Serial > 1:
			case a.Task.ID == "quick":
				time.Sleep(time.Second)
				return &Redo{Task: "work"}
			case a.Task.ID == "slow":
				<-ctx.Done()
				cancelled.Store(true)
				return ctx.Err()
			}
			return nil
		})})
		require.NoError(t, err)
		require.True(t, cancelled.Load())
	})
}

func TestCancellationCostsNothingAndKeepsALateSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		spec := flat("late", "cut", "never")
		cfg := Config{Ledger: ledger.Memory(), Parallel: 2, Executor: doing(func(ctx context.Context, a Attempt) error {
			<-ctx.Done()
			if time.Sleep(time.Minute); a.Task.ID == "late" {
				return nil
			}
			return ctx.Err()
		})}
		report, err := Run(ctx, spec, cfg)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, []Status{Done, Pending, Pending}, statuses(report))

		second := doing(func(_ context.Context, a Attempt) error {
			assert.Equal(t, []int{1, 1}, []int{a.Number, a.Serial})
			return nil
		})
		cfg.Executor = second
		_, err = Run(t.Context(), spec, cfg)
		require.NoError(t, err)
		require.ElementsMatch(t, []string{"cut", "never"}, second.ids)
	})
}

func TestAFailedAppendStopsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full, appends := errors.New("disk full"), 0
		executor := doing(func(ctx context.Context, a Attempt) error {
			if a.Task.ID == "slow" {
				<-ctx.Done()
			}
			time.Sleep(time.Second)
			return nil
		})
		cfg := tap(t, executor, func(ledger.Batch) error {
			if appends++; appends == 2 {
				return full
			}
			return nil
		})
		spec := chain(2)
		spec.Tasks = append(spec.Tasks, Task{ID: "slow"})
		_, err := Run(t.Context(), spec, cfg)
		require.ErrorIs(t, err, full)
		require.Equal(t, fault.Infra, fault.OriginOf(err))
		require.ElementsMatch(t, []string{"t0", "slow"}, executor.ids)
		require.Equal(t, 2, appends)
	})
}

func TestACheckpointsErrorEndsTheRun(t *testing.T) {
	red := fault.Errorf(fault.Code, "red")
	spec := Spec{Tasks: []Task{{ID: "slow"}, {ID: "ship", Gate: "deploy"}}}
	report, err := Run(t.Context(), spec, Config{
		Executor:   doing(func(ctx context.Context, _ Attempt) error { <-ctx.Done(); return ctx.Err() }),
		Checkpoint: func(context.Context, []Task) (string, error) { return "", red },
	})
	require.ErrorIs(t, err, red)
	require.Equal(t, []Status{Pending, Pending}, statuses(report))

	_, err = Run(t.Context(), Spec{}, Config{Executor: &calls{}, Checkpoint: func(context.Context, []Task) (string, error) { panic("boom") }})
	require.ErrorIs(t, err, fault.ErrPanic)
}

func TestACheckpointCanAskAgainButNotForever(t *testing.T) {
	for again, want := range map[int]string{3: "<nil>", 1000: "100 redos in a row"} {
		checks := 0
		_, err := Run(t.Context(), flat("a"), Config{Executor: &calls{}, Checkpoint: func(context.Context, []Task) (string, error) {
			if checks++; checks <= again {
				return "", &Redo{}
			}
			return "", nil
		}})
		require.Contains(t, fmt.Sprint(err), want)
		require.Equal(t, min(again+1, maxDropped), checks)
	}
}

func TestResumeAfterHalfALine(t *testing.T) {
	dir := t.TempDir()
	_, err := Run(t.Context(), chain(3), Config{Ledger: ledger.Dir(dir), Executor: &calls{}})
	require.NoError(t, err)
	path := filepath.Join(dir, "chain", "events.jsonl")
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.NoError(t, os.Truncate(path, info.Size()-40))

	again := &calls{}
	_, err = Run(t.Context(), chain(3), Config{Ledger: ledger.Dir(dir), Executor: again})
	require.NoError(t, err)
	require.Equal(t, []string{"t2"}, again.ids)
	require.Len(t, records(t, ledger.Dir(dir), "chain", tasklog.EventsLog), 6+3)
}

func TestSpecsTakeTurnsInOneRun(t *testing.T) {
	executor := &calls{}
	cfg := Config{Ledger: ledger.Memory(), Run: "run", Executor: executor}
	one, two := flat("a"), flat("a")
	one.ID, two.ID = "one", "two"
	for _, spec := range []Spec{one, two, one, two} {
		_, err := Run(t.Context(), spec, cfg)
		require.NoError(t, err)
		_, err = cfg.Ledger.Append(t.Context(), "run", ledger.Batch{Log: tasklog.EventsLog, Entries: []ledger.Entry{{Type: "note", Data: raw(`{"task":7}`)}}})
		require.NoError(t, err)
	}
	require.Equal(t, []string{"a", "a"}, executor.ids)

	one.Tasks[0].Command = "changed"
	before := len(records(t, cfg.Ledger, "run", tasklog.EventsLog))
	report, err := Run(t.Context(), one, cfg)
	require.ErrorIs(t, err, ErrMismatch)
	require.Equal(t, []Status{Pending}, statuses(report))
	require.Len(t, records(t, cfg.Ledger, "run", tasklog.EventsLog), before)
}

func TestRunRefuses(t *testing.T) {
	held := tap(t, &calls{}, nil)
	held.Lease = nil
	_, err := Run(t.Context(), flat("a"), held)
	require.ErrorIs(t, err, ledger.ErrLeased)

	newer := ledger.Memory()
	_, err = newer.Append(t.Context(), "swarm", ledger.Batch{Log: tasklog.EventsLog, Entries: []ledger.Entry{{Type: tasklog.Opened, Data: raw(`{"version":99}`)}}})
	require.NoError(t, err)
	for want, cfg := range map[string]Config{
		"no Executor":    {},
		"Parallel is -1": {Executor: &calls{}, Parallel: -1},
		"Wait needs":     {Executor: &calls{}, Wait: true},
		"not a safe":     {Executor: &calls{}, Run: "../x"},
		"upgrade Muster": {Executor: &calls{}, Ledger: newer},
	} {
		report, err := Run(t.Context(), flat("a"), cfg)
		require.ErrorContains(t, err, want)
		require.Equal(t, []Status{Pending}, statuses(report))
	}
}

func BenchmarkChain(b *testing.B) {
	spec := chain(1000)
	for b.Loop() {
		_, err := Run(b.Context(), spec, Config{Ledger: ledger.Dir(b.TempDir()), Executor: &calls{}})
		require.NoError(b, err)
	}
}

func BenchmarkResume100k(b *testing.B) {
	spec := chain(100_000)
	for i := range spec.Tasks {
		spec.Tasks[i].Needs = nil
	}
	cfg := Config{Ledger: ledger.Dir(b.TempDir()), Executor: &calls{}, Parallel: 1000}
	_, err := Run(b.Context(), spec, cfg)
	require.NoError(b, err)
	for b.Loop() {
		_, err := Run(b.Context(), spec, cfg)
		require.NoError(b, err)
	}
}
