//go:build !nopeers

package main

import (
	"context"
	"io"
	"path/filepath"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

func temporalStep(context.Context) error { return nil }

func temporalWorkflow(ctx workflow.Context, s shape, n int) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
	var futures []workflow.Future
	for i := range n {
		futures = append(futures, workflow.ExecuteActivity(ctx, temporalStep))
		if s != allAtOnce {
			_ = futures[i].Get(ctx, nil) // checked below
		}
	}
	for _, future := range futures {
		if err := future.Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

// startTemporal starts a dev server on the loopback, and a worker, for the row.
func startTemporal(ctx context.Context, b *bench) (client.Client, error) {
	path, err := program("temporal")
	if err != nil {
		return nil, err
	}
	dir, err := b.dir()
	if err != nil {
		return nil, err
	}
	server, err := testsuite.StartDevServer(ctx, testsuite.DevServerOptions{
		ExistingPath: path, DBFilename: filepath.Join(dir, "temporal.db"), Stdout: io.Discard, Stderr: io.Discard,
		ClientOptions: &client.Options{Logger: log.NewStructuredLogger(quiet)},
		ExtraArgs:     []string{"--dynamic-config-value", "history.transferProcessorMaxPollRPS=10000"},
	})
	if err != nil {
		return nil, err
	}
	w := worker.New(server.Client(), "bench", worker.Options{})
	w.RegisterWorkflow(temporalWorkflow)
	w.RegisterActivity(temporalStep)
	b.cleanups = append(b.cleanups, func() error {
		w.Stop()
		server.Client().Close()
		return server.Stop()
	})
	return server.Client(), w.Start()
}

func temporalEntrant(ctx context.Context, b *bench, s shape, n int) (entrant, error) {
	c, err := startTemporal(ctx, b)
	if err != nil {
		return entrant{}, err
	}
	execute := func(ctx context.Context, n int) (client.WorkflowRun, error) {
		run, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: "bench"}, temporalWorkflow, s, n)
		if err != nil {
			return nil, err
		}
		return run, run.Get(ctx, nil)
	}
	if s != lastOfChain {
		return entrant{temporalName, "unthrottled dev server on SQLite, not its production speed: syncs each transaction", func(ctx context.Context, _ string) (float64, error) {
			return timed(func() error {
				_, err := execute(ctx, n)
				return err
			})
		}}, nil
	}
	run, err := execute(ctx, n-1)
	if err != nil {
		return entrant{}, err
	}
	var past history.History
	for events := c.GetWorkflowHistory(ctx, run.GetID(), run.GetRunID(), false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return entrant{}, err
		}
		past.Events = append(past.Events, event)
	}
	return entrant{temporalName, "only the replay of a history in memory: no read, no last step, no sync", func(context.Context, string) (float64, error) {
		replayer := worker.NewWorkflowReplayer()
		replayer.RegisterWorkflow(temporalWorkflow)
		return timed(func() error { return replayer.ReplayWorkflowHistory(log.NewStructuredLogger(quiet), &past) })
	}}, nil
}
