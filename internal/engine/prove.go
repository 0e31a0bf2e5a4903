package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/internal/attempt"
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
	prove := x.engine.queue.Prove
	if u.IsEffect() && change.Empty() {
		prove = x.engine.prover.afresh // it speaks of the world, for which no earlier pass can vouch
	}
	failure, err := prove(ctx, run)
	if failure == nil || err != nil {
		return err
	}
	return x.redo(u, attempt.Outcome{Kind: attempt.ProofFailed, Change: change, Feedback: "it failed its proof " + failure.Error()})
}

// prover runs proofs and guards as jobs.
type prover struct {
	jobs     *jobs
	missions func() spec.Missions
	// slots bounds the proofs of workers, landings and checks together.
	slots    *semaphore.Weighted
	rewrites rewrites
}

func newProver(j *jobs, missions func() spec.Missions) *prover {
	return &prover{jobs: j, missions: missions, slots: semaphore.NewWeighted(int64(j.site.Parallel))}
}

// prove runs a proof once.
func (p *prover) prove(ctx context.Context, r land.Run) (land.Verdict, error) {
	result, err := p.runJob(ctx, r)
	if err != nil {
		return land.Verdict{}, err
	}
	v := land.Verdict{Clean: result.Clean}
	if r.Proof.Command != "" || result.SetupFailed {
		if result.Failure != "" {
			v.Failure = &event.Failure{Proof: r.Proof, Owner: r.Owner, Reason: result.Failure, Output: result.Output}
		}
		return v, nil
	}
	fresh, err := p.newRewrites(ctx, r.Proof, result.Rewritten)
	if len(fresh) > 0 {
		v.Failure = &event.Failure{Proof: r.Proof, Reason: "setup rewrites " + strings.Join(fresh, ", "), Rewritten: fresh}
	}
	return v, err
}

// afresh runs a proof once, cleanly, whatever is remembered of it.
func (p *prover) afresh(ctx context.Context, r land.Run) (*event.Failure, error) {
	r.Clean = true
	v, err := p.prove(ctx, r)
	return v.Failure, err
}

// runJob runs a proof, or the setup alone, and logs it under its owner's task for it.
func (p *prover) runJob(ctx context.Context, r land.Run) (job.Result, error) {
	if err := p.slots.Acquire(ctx, 1); err != nil {
		return job.Result{}, err
	}
	defer p.slots.Release(1)
	s, task := p.missions().Setting(r.Proof), p.taskOf(r)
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
