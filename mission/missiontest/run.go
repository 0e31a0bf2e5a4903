package missiontest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster/muster/cache"
	"github.com/muster/muster/council"
	"github.com/muster/muster/internal/rmtree"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// Run runs a plan against a script, and leaves nothing behind. Its error is
// that of [mission.Run], or matches [ErrUnscripted].
//
// Commands get their tools from the process's environment. They run in the
// sandbox where the machine has one. Build caches start empty, unless
// MUSTER_BUILD_CACHE names a folder to keep them in.
func Run(ctx context.Context, plan mission.Plan, script Script) (result Result, err error) {
	dir, err := os.MkdirTemp("", "missiontest-")
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, rmtree.Remove(dir)) }()
	cfg := mission.FromEnv()
	repo := repo{filepath.Join(dir, "repo"), cfg.Env}
	if err := repo.create(ctx, script.Repo, script.Files); err != nil {
		return result, fmt.Errorf("making the test's repository: %w", err)
	}

	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s := &scriptedRun{Script: script, stop: stop, prompts: map[string][]string{}, turns: map[string]int{}, decided: map[string]bool{}}
	cfg.Goal = "Test the plan."
	cfg.Repo = repo.dir
	cfg.StateDir = filepath.Join(dir, "state")
	cfg.Ledger = ledger.Memory()
	cfg.Cache = cache.Memory()
	cfg.Models = models()
	cfg.Agent = scriptedAgent{}
	cfg.Council = []council.Member{scriptedMember{s}}
	cfg.Sandbox, _ = job.Probe(ctx, cfg.Env) // where there is none, it says "none"
	cfg.Runner = func(_ *workspace.Workspace, local job.Runner) (job.Runner, error) { return runner{s, local}, nil }
	if script.Configure != nil {
		script.Configure(&cfg)
	}
	cfg.Wait = false // nobody but the script is there to decide

	for again := true; again; {
		result.Report, err = mission.Run(running, cfg, plan)
		if cause := context.Cause(running); errors.Is(cause, ErrUnscripted) {
			err = cause
			break
		}
		var failure error
		again, failure = s.decide(running, cfg, result.Report)
		if failure != nil {
			return result, failure
		}
		cfg.Resume = result.Run
	}
	result.Prompts = s.prompts
	result.Commands = s.commands
	if result.Commit != "" {
		var failure error
		result.Written, result.Removed, failure = repo.changes(ctx, result.Base, result.Commit)
		err = errors.Join(err, failure)
	}
	return result, err
}

// models gives each tier a free local model, which every unit can be routed to.
// The built-in ones are there to be pinned.
func models() (list tier.Registry) {
	for _, t := range []tier.Tier{tier.T0, tier.T1, tier.T2, tier.T3} {
		list = append(list, tier.Model{ID: "script-" + string(t), Provider: "script", Tier: t, Local: true})
	}
	return append(list, tier.Builtin()...)
}

// decide makes the script's decisions on parked work, and reports whether there were any.
func (s *scriptedRun) decide(ctx context.Context, cfg mission.Config, r mission.Report) (decided bool, err error) {
	runs, err := mission.Open(cfg)
	if err != nil {
		return false, err
	}
	for _, p := range r.Parked {
		decision, ok := forUnit(s.Decisions, p.Task)
		if !ok || s.decided[p.Task] {
			continue
		}
		d := mission.Decision{Task: p.Task, Digest: p.Digest, By: "the script"}
		switch decision {
		case Approve:
			err = runs.Approve(ctx, r.Run, d)
		case Reject:
			err = runs.Reject(ctx, r.Run, d)
		default:
			err = fmt.Errorf("the decision on %s is %q: use Approve or Reject", p.Unit, decision)
		}
		if err != nil {
			return false, err
		}
		s.decided[p.Task] = true
		decided = true
	}
	return decided, nil
}
