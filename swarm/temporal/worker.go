package temporal

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/sandbox"
	"github.com/muster/muster/model"
	"github.com/muster/muster/workspace"
)

// WorkerConfig is what a worker brings to the jobs that it is sent. StateDir and
// Env are required.
type WorkerConfig struct {
	// Slots is how many jobs run at once. The default is the number of CPUs. A job
	// whose agent waits for a check lends its slot meanwhile.
	Slots int
	// StateDir holds stores, checkouts and caches, laid out as a mission's.
	StateDir string
	// BuildCacheDir holds the toolchains' build caches. The default is in StateDir.
	BuildCacheDir string
	// Env is the environment, as from [os.Environ]. The variables that a job's
	// Access names are taken from it.
	Env []string
	// FilesDir is where the files that a job's Access names are found.
	FilesDir string
	// Sandbox is "auto", the default, "none", or one level by name.
	Sandbox string
	// Credentials is asked at each fetch and push, for the job's owner.
	Credentials workspace.CredentialSource
	// Providers connects to the model that a job names.
	Providers model.Source
	// Agents finds an agent by the name in its profile. The default knows only
	// the built-in one.
	Agents func(name string) (agent.Agent, error)
}

// Work runs jobs from the task queue until ctx is done. Then it takes no more,
// and returns nil once those that it has are finished. It waits out a server
// that goes away, though the jobs that it has are then lost.
func (c *Client) Work(ctx context.Context, cfg WorkerConfig) error {
	if err := cfg.check(ctx); err != nil {
		return err
	}
	cfg.Slots = cmp.Or(cfg.Slots, runtime.NumCPU())
	standard, err := worker.NewFixedSizeTuner(worker.FixedSizeTunerOptions{})
	if err != nil {
		return err
	}
	working, stopWorking := context.WithCancel(ctx)
	w := &jobWorker{Client: c, repositories: newRepositories(cfg), slots: newSlots(cfg.Slots), working: working}
	defer w.repositories.close()

	fatal := make(chan error, 2)
	host, _ := os.Hostname() // only a label
	options := worker.Options{
		Identity: fmt.Sprintf("%d@%s", os.Getpid(), host), OnFatalError: func(err error) { fatal <- err },
		// Any worker can replay so short a history, so none waits long for a dead one.
		StickyScheduleToStartTimeout: time.Second, DisableEagerActivities: true,
		// Jobs may keep every core busy, which the default of one second takes for a deadlock.
		DeadlockDetectionTimeout: time.Minute,
	}
	// The two stop in turn, so that a job can be cancelled while it drains.
	forFlows := options
	forJobs := options
	forFlows.LocalActivityWorkerOnly = true
	forFlows.WorkerStopTimeout = 5 * time.Second
	forJobs.DisableWorkflowWorker = true
	forJobs.WorkerStopTimeout = unlimited
	forJobs.Tuner = tuner{standard, w.slots}
	flows := worker.New(c.sdk, c.cfg.TaskQueue, forFlows)
	jobs := worker.New(c.sdk, c.cfg.TaskQueue, forJobs)
	flows.RegisterWorkflowWithOptions(jobWorkflow, workflow.RegisterOptions{Name: workflowName})
	jobs.RegisterActivityWithOptions(w.activity, activity.RegisterOptions{Name: activityName})
	for _, part := range []worker.Worker{flows, jobs} {
		if err := part.Start(); err != nil {
			stopWorking()
			return fault.Errorf(fault.Infra, "starting the worker: %w", err)
		}
		defer part.Stop()
	}
	defer stopWorking() // before the parts wait for their jobs
	c.cfg.Log.Info("listening", "queue", c.cfg.TaskQueue, "namespace", c.cfg.Namespace, "slots", cfg.Slots)
	select {
	case <-ctx.Done():
		c.cfg.Log.Info("draining")
		return nil
	case err := <-fatal:
		return fault.Errorf(fault.Infra, "the worker cannot poll %s: %w", c.cfg.Address, err)
	}
}

// check refuses a worker that would take jobs only to fail them.
func (cfg WorkerConfig) check(ctx context.Context) error {
	switch {
	case cfg.StateDir == "" || len(cfg.Env) == 0:
		return fmt.Errorf("%w: a worker needs a StateDir and an Env", ErrConfig)
	case cfg.Slots < 0:
		return fmt.Errorf("%w: slots is %d, and cannot be negative", ErrConfig, cfg.Slots)
	}
	if err := os.MkdirAll(cfg.StateDir, 0o700); err != nil {
		return fmt.Errorf("making the state dir: %w", err)
	}
	_, err := sandbox.New(ctx, sandbox.Config{Level: sandbox.Level(cfg.Sandbox), Env: cfg.Env})
	return err
}
