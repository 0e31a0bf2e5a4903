package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
)

// infraTries is how often a job is started before an infra failure stands.
const infraTries = 3

// call is a job, and where it is logged and booked.
type call struct {
	job.Job
	// task names the log and the account.
	task    string
	heading string
	agent   agent.Agent
	// once forbids a second start, as the first may have had its effect.
	once bool
}

// run runs a job. An infra failure is tried again, and costs no attempt.
func (e *Engine) run(ctx context.Context, c call) (job.Result, error) {
	meta := e.cfg.Meta
	c.Run, c.Repo, c.Owner = meta.Run, meta.Repo, meta.Owner
	c.Env = append(c.Env, "MUSTER_BASE="+meta.Base)
	id, try := meta.Run+"/"+c.ID, 0
	var result job.Result
	_, err := backoff.Retry(ctx, func() (_ struct{}, err error) {
		// A resume walks the same ids to find the try that is in flight. Those
		// that failed before it use up none of its own.
		for again := true; again; again = errors.Is(err, job.ErrEarlier) && !c.once {
			if c.ID = id; try > 0 {
				c.ID = fmt.Sprintf("%s/retry-%d", id, try)
			}
			try++
			result, err = e.runOnce(ctx, c)
		}
		// The model client has its own retries, and a panic would only repeat.
		if err != nil && (c.once || fault.OriginOf(err) != fault.Infra || errors.Is(err, model.ErrUnavailable) || errors.Is(err, fault.ErrPanic)) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxTries(infraTries), backoff.WithMaxElapsedTime(0),
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 250 * time.Millisecond, Multiplier: 4, MaxInterval: time.Second}))
	return result, err
}

func (e *Engine) runOnce(ctx context.Context, c call) (_ job.Result, err error) {
	defer fault.Recover(&err, "the job runner")
	account := e.book.Account(c.task)
	defer account.Close()
	hooks := job.Hooks{Meter: account, Agent: c.agent}
	if e.cfg.Dir != "" {
		log := e.cfg.Dir.Log(c.task, c.heading)
		defer log.Close()
		hooks.Log = log
	}
	if u := e.unit(c.task); u != nil && e.cfg.Activity != nil {
		hooks.Progress = func(action string) { e.cfg.Activity(u.mission.Spec.ID, u.Name, action) }
	}
	return e.cfg.Runner.Run(ctx, c.Job, hooks)
}

// freshID returns a job id that no process has used.
func (e *Engine) freshID(task string) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.jobs++
	return fmt.Sprintf("%s/%s-%d", task, e.session, e.jobs)
}

// runProof runs a proof afresh, and logs it under its owner's task for it.
func (e *Engine) runProof(ctx context.Context, p land.Proof, owner, commit string) (*land.Failure, error) {
	task := "guards"
	if u := e.unit(owner); u != nil {
		task = owner
		for i, own := range u.Proofs {
			if own == p && !u.Milestone() {
				task = ProofID(owner, i)
			}
		}
	}
	if err := e.proofs.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer e.proofs.Release(1)
	s := e.setting(p.Setting)
	result, err := e.run(ctx, call{
		Job: job.Job{
			ID: e.freshID(task), Kind: job.KindProof, Commit: commit, Command: p.Command,
			Setup: s.Setup, Access: s.Access, Timeout: s.Timeout, Local: s.Local,
		},
		task: task, heading: fmt.Sprintf("%s (on %.12s)", firstLine(p.Command), commit),
	})
	if err != nil || result.Failure == "" {
		return nil, err
	}
	return &land.Failure{Proof: p, Owner: owner, Reason: result.Failure, Output: result.Output}, nil
}

// ProofID returns the id of the task for a unit's proof; i counts from 0.
func ProofID(unit string, i int) string { return fmt.Sprintf("%s/proof-%d", unit, i+1) }

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(line)
}
