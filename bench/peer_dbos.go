//go:build !nopeers

package main

import (
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"
)

// dbosApp is one life of a DBOS process.
type dbosApp struct {
	shape   shape
	steps   atomic.Int64
	pause   bool          // stop before the last step, until shut down
	reached chan struct{} // closed at the pause, or else at the end
}

func (a *dbosApp) step(context.Context) (int, error) { return int(a.steps.Add(1)), nil }

func (a *dbosApp) workflow(ctx dbos.Context, n int) (int, error) {
	var outcomes []<-chan dbos.StepOutcome[int]
	for i := range n {
		if a.pause && i == n-1 {
			close(a.reached)
			<-ctx.Done()
			return 0, ctx.Err()
		}
		var err error
		if a.shape == allAtOnce {
			var outcome <-chan dbos.StepOutcome[int]
			outcome, err = dbos.Go(ctx, a.step)
			outcomes = append(outcomes, outcome)
		} else {
			_, err = dbos.RunAsStep(ctx, a.step)
		}
		if err != nil {
			close(a.reached)
			return 0, err
		}
	}
	defer close(a.reached)
	for _, outcome := range outcomes {
		if err := (<-outcome).Err; err != nil {
			return 0, err
		}
	}
	return n, nil
}

// live times a workflow of n steps, or with none, the recovery that Launch makes.
func (a *dbosApp) live(ctx context.Context, url string, n, wantRun int) (_ float64, err error) {
	a.reached = make(chan struct{})
	app, err := dbos.NewContext(ctx, dbos.Config{AppName: "bench", ApplicationVersion: "1", DatabaseURL: url, Logger: quiet})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, dbos.Shutdown(app, time.Minute)) }()
	workflow := a.workflow
	dbos.RegisterWorkflow(app, workflow)
	begin := func() error { return dbos.Launch(app) }
	if n > 0 {
		if err := begin(); err != nil {
			return 0, err
		}
		begin = func() error {
			_, err := dbos.RunWorkflow(app, workflow, n)
			return err
		}
	}
	return timed(func() error {
		if err := begin(); err != nil {
			return err
		}
		return errors.Join(await(ctx, a.reached), wantSteps(&a.steps, wantRun))
	})
}

func dbosEntrant(name, notes, options string, s shape, n int) entrant {
	return entrant{name, notes, func(ctx context.Context, dir string) (float64, error) {
		url := "sqlite:" + filepath.Join(dir, "dbos.db") + options
		if s != lastOfChain {
			return (&dbosApp{shape: s}).live(ctx, url, n, n)
		}
		if _, err := (&dbosApp{pause: true}).live(ctx, url, n, n-1); err != nil {
			return 0, err
		}
		return new(dbosApp).live(ctx, url, 0, 1)
	}}
}
