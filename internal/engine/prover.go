package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/internal/judge"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm/job"
)

// prover runs proofs and guards as jobs.
type prover struct {
	jobs     *jobs
	missions func() spec.Missions
	// slots bounds the proofs of workers, landings and checks together. Half of it stands
	// for the workers' places, and is taken, unless the baseline borrows some.
	slots    *semaphore.Weighted
	rewrites rewrites
	observed observed
}

func newProver(j *jobs, missions func() spec.Missions) *prover {
	places := int64(j.site.Parallel)
	slots := semaphore.NewWeighted(2 * places)
	slots.TryAcquire(places)
	return &prover{jobs: j, missions: missions, slots: slots}
}

// runOnce runs a proof for a queue.
func (p *prover) runOnce(ctx context.Context, r land.Run) (land.Verdict, error) {
	run, clean, err := p.runProof(ctx, r)
	return land.Verdict{Failure: run.Failure, Clean: clean}, err
}

// proveSetup passes if setup does, and newly rewrites no tracked file but the restless ones.
func (p *prover) proveSetup(ctx context.Context, r land.Run, restless []string) (land.Verdict, error) {
	result, err := p.runJob(ctx, r)
	if err != nil {
		return land.Verdict{}, err
	}
	v := land.Verdict{Clean: result.Clean}
	if result.SetupFailed {
		v.Failure = failureIn(result, r)
		return v, nil
	}
	fresh, err := p.newRewrites(ctx, r.Proof, without(result.Rewritten, restless))
	if len(fresh) > 0 {
		v.Failure = &event.Failure{Proof: r.Proof, Reason: "setup rewrites " + strings.Join(fresh, ", "), Rewritten: fresh}
	}
	return v, err
}

func (p *prover) runProof(ctx context.Context, r land.Run) (run judge.Run, clean bool, err error) {
	result, err := p.runJob(ctx, r)
	if err != nil {
		return run, false, err
	}
	run = judge.Run{Failure: failureIn(result, r), NoTest: result.NoTest, Tests: result.Tests}
	if !result.Clean {
		return run, false, nil
	}
	key, err := p.keyOf(ctx, r)
	if err == nil {
		p.observed.put(key, run)
	}
	return run, true, err
}

func failureIn(result job.Result, r land.Run) *event.Failure {
	if result.Failure == "" {
		return nil
	}
	return &event.Failure{Proof: r.Proof, Owner: r.Owner, Reason: result.Failure, Output: result.Output, MissingProgram: result.MissingProgram}
}

// runJob runs a proof, or the setup alone, and logs it under its owner's task for it.
func (p *prover) runJob(ctx context.Context, r land.Run) (job.Result, error) {
	if err := p.slots.Acquire(ctx, 1); err != nil {
		return job.Result{}, err
	}
	defer p.slots.Release(1)
	s := p.missions().Setting(r.Proof)
	task := p.taskOf(r)
	where := r.Commit.Short()
	if r.Commit == p.jobs.site.Run.Base {
		where = "the base, " + where
	}
	if r.Without {
		where += ", without the change"
	}
	c := call{
		task: task, heading: fmt.Sprintf("%s (on %s)", text.FirstLine(r.Proof.Command), where),
		job: job.Job{
			ID: p.jobs.newID(task), Kind: job.KindProof, Commit: string(r.Commit), Command: r.Proof.Command,
			Setup: s.Setup, Constants: s.Env, Env: s.Item.Env(), Access: s.Access, Timeout: s.Timeout, Local: s.Local,
			// With no setup there is nothing to save by settling for advice.
			Clean: r.Clean || len(s.Setup.Commands) == 0,
		},
	}
	// A run without its change may fail later, and must not then stand alone in the log.
	c.logPass = r.Owner != "" && p.missions().Unit(r.Owner).IsPrompt()
	if r.Proof.Command == "" {
		c.job.Kind = job.KindSetup
		c.heading = "setup (on " + where + ")"
	}
	result, err := p.jobs.run(ctx, c)
	result.Clean = result.Clean || c.job.Clean
	return result, err
}

func (p *prover) taskOf(r land.Run) ids.Task {
	if r.Owner == "" {
		return ids.Guards
	}
	u := p.missions().Unit(r.Owner)
	if i := slices.Index(u.Proofs, r.Proof.Command); i >= 0 && !u.IsMilestone() {
		return u.ID.Proof(i)
	}
	return u.ID.Work()
}
