package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/internal/judge"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm/job"
)

// prove is a unit's proof task: one of its proofs, on its snapshot.
func (x *execution) prove(ctx context.Context, u *spec.Unit, command string, change event.Change) error {
	if change.Skipped {
		return nil
	}
	run := land.Run{Proof: u.Proof(command), Owner: u.ID, Commit: change.Snapshot}
	failure, err := x.failureOf(ctx, run, u.IsEffect() && change.Empty())
	if failure == nil || err != nil {
		return err
	}
	if failure.MissingProgram != "" {
		// If it was missing before too, no further attempt can be expected to mend that.
		before, err := x.engine.prover.observe(ctx, run.On(change.From))
		if err != nil {
			return err
		}
		if !before.Passed() && before.Failure.MissingProgram == failure.MissingProgram {
			return fault.Because(fault.Proof, fault.Errorf(fault.Code,
				"`%s` is not installed: install it and resume, or have the plan's setup install it. It failed its proof %w", failure.MissingProgram, failure))
		}
	}
	feedback := "it failed its proof " + failure.Error() + ignoredText(change)
	return x.redoUnlessUndermined(ctx, u, attempt.Outcome{Kind: attempt.ProofFailed, Change: change, Feedback: feedback})
}

// failureOf runs a proof. One that speaks of the world, and not of a tree, is
// always run anew, as no earlier pass can vouch for it.
func (x *execution) failureOf(ctx context.Context, r land.Run, ofTheWorld bool) (*event.Failure, error) {
	if !ofTheWorld {
		return x.engine.queue.Prove(ctx, r)
	}
	run, err := x.engine.prover.runClean(ctx, r)
	return run.Failure, err
}

// prover runs proofs and guards as jobs.
type prover struct {
	jobs     *jobs
	missions func() spec.Missions
	// slots bounds the proofs of workers, landings and checks together.
	slots    *semaphore.Weighted
	rewrites rewrites
	observed observed
}

func newProver(j *jobs, missions func() spec.Missions) *prover {
	return &prover{jobs: j, missions: missions, slots: semaphore.NewWeighted(int64(j.site.Parallel))}
}

// prove runs a proof once.
func (p *prover) prove(ctx context.Context, r land.Run) (land.Verdict, error) {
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
	if result.Clean {
		p.observed.put(proofOnCommit{r.Proof, r.Commit}, run)
	}
	return run, result.Clean, nil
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
	c := call{
		task: task, heading: fmt.Sprintf("%s (on %s)", text.FirstLine(r.Proof.Command), r.Commit.Short()),
		job: job.Job{
			ID: p.jobs.newID(task), Kind: job.KindProof, Commit: string(r.Commit), Command: r.Proof.Command,
			Setup: s.Setup, Constants: s.Env, Access: s.Access, Timeout: s.Timeout, Local: s.Local,
			// With no setup there is nothing to save by settling for advice.
			Clean: r.Clean || len(s.Setup.Commands) == 0,
		},
	}
	if r.Proof.Command == "" {
		c.job.Kind = job.KindSetup
		c.heading = "setup (on " + r.Commit.Short() + ")"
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
