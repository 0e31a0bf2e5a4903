//go:build !nopeers

package main

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cschleiden/go-workflows/backend"
	"github.com/cschleiden/go-workflows/backend/monoprocess"
	"github.com/cschleiden/go-workflows/backend/sqlite"
	"github.com/cschleiden/go-workflows/client"
	"github.com/cschleiden/go-workflows/registry"
	"github.com/cschleiden/go-workflows/worker"
	"github.com/cschleiden/go-workflows/workflow"
)

// workflowsApp is one life of a go-workflows process.
type workflowsApp struct {
	shape         shape
	steps         atomic.Int64
	paused, ended func()
}

func (a *workflowsApp) step(context.Context) (int, error) { return int(a.steps.Add(1)), nil }

func (a *workflowsApp) workflow(ctx workflow.Context, n int) error {
	var futures []workflow.Future[int]
	for i := range n {
		if a.shape == lastOfChain && i == n-1 {
			a.paused()
			workflow.NewSignalChannel[bool](ctx, "resume").Receive(ctx)
		}
		futures = append(futures, workflow.ExecuteActivity[int](ctx, workflow.ActivityOptions{}, a.step))
		if a.shape != allAtOnce {
			_, _ = futures[i].Get(ctx) // checked below
		}
	}
	defer a.ended()
	for _, future := range futures {
		if _, err := future.Get(ctx); err != nil {
			return err
		}
	}
	return nil
}

// live times a workflow of n steps up to its pause or end, or with none, the
// rest of a paused one. The client's own wait backs off, so it is not used.
func (a *workflowsApp) live(ctx context.Context, dir string, n, wantRun int) (_ float64, err error) {
	reached := make(chan struct{})
	a.paused = func() {}
	a.ended = sync.OnceFunc(func() { close(reached) })
	if n > 0 {
		a.paused = a.ended
	}
	store := sqlite.NewSqliteBackend(filepath.Join(dir, "workflows.db"), sqlite.WithBackendOptions(
		backend.WithLogger(quiet), backend.WithWorkerName("bench"), backend.WithMaxHistorySize(1<<20)))
	defer func() { err = errors.Join(err, store.Close()) }()
	fast := monoprocess.NewMonoprocessBackend(store)
	w := worker.New(fast, nil)
	alive, stop := context.WithCancel(ctx)
	defer stop()
	if err := errors.Join(w.RegisterWorkflow(a.workflow, registry.WithName("workflow")), w.RegisterActivity(a.step), w.Start(alive)); err != nil {
		return 0, err
	}
	defer func() {
		time.Sleep(100 * time.Millisecond) // The last workflow task is still being stored.
		stop()
		err = errors.Join(err, w.WaitForCompletion())
	}()
	c := client.New(fast)
	return timed(func() (err error) {
		if n > 0 {
			_, err = c.CreateWorkflowInstance(ctx, client.WorkflowInstanceOptions{InstanceID: "bench"}, "workflow", n)
		} else {
			err = c.SignalWorkflow(ctx, "bench", "resume", true)
		}
		if err != nil {
			return err
		}
		return errors.Join(await(ctx, reached), wantSteps(&a.steps, wantRun))
	})
}

func workflowsEntrant(s shape, n int) entrant {
	return entrant{workflowsName, "SQLite, one process: syncs each transaction", func(ctx context.Context, dir string) (float64, error) {
		if s != lastOfChain {
			return (&workflowsApp{shape: s}).live(ctx, dir, n, n)
		}
		if _, err := (&workflowsApp{shape: s}).live(ctx, dir, n, n-1); err != nil {
			return 0, err
		}
		return (&workflowsApp{shape: s}).live(ctx, dir, 0, 1)
	}}
}
