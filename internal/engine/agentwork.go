package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

func (t *attempt) prompt(ctx context.Context, kept carry) (journal.Work, error) {
	if t.CacheMiss = kept.Miss; t.a.State == nil {
		var earlier journal.Work
		if err := decode(t.a.Previous.Output, &earlier); err != nil {
			return journal.Work{}, err
		}
		if earlier.Changed() {
			// It was reset along with a unit that it needs.
			kept = carry{From: earlier.From, Snapshot: earlier.Snapshot, Intact: true}
		} else if work, hit, err := t.fromCache(ctx); hit || err != nil {
			return work, err
		}
	}
	start, conflicts, err := t.rebase(ctx, kept)
	if err != nil {
		return journal.Work{}, err
	}
	if kept.Intact && len(conflicts) == 0 && start != t.From {
		work, err := t.inspect(ctx, start)
		work.Reused = true
		return work, err
	}
	marked := union(kept.Marked, conflicts)
	result, err := t.askAgent(ctx, kept, start, conflicts)
	next := carry{From: t.From, Snapshot: cmp.Or(result.Commit, start), Marked: marked}
	switch {
	case errors.Is(err, model.ErrBudget) && next.Snapshot != start:
		// The next attempt fails at once, and a resume goes on from this change.
		return journal.Work{}, t.again(ctx, next, &swarm.Redo{Feedback: "You were stopped before you had finished.", Free: true})
	case err != nil:
		return journal.Work{}, err
	case result.Failure != "" && result.Origin != fault.Model:
		// There is no snapshot, and the kept change may be what broke the setup.
		return journal.Work{}, &swarm.Redo{Feedback: result.Failure + "\n" + result.Output, Origin: result.Origin, State: encode(carry{})}
	}
	if same, err := t.cfg.Repo.Tree(ctx, t.From); err != nil {
		return journal.Work{}, err
	} else if same == result.Tree {
		why := "the agent changed nothing"
		if result.Failure != "" {
			why += ": " + result.Failure + "\n" + result.Output
		}
		return journal.Work{}, &swarm.Redo{Feedback: why, Origin: fault.Model, State: encode(carry{})}
	}
	if left, err := t.unresolved(ctx, result.Commit, marked); err != nil {
		return journal.Work{}, err
	} else if len(left) > 0 {
		return journal.Work{}, t.again(ctx, next, &swarm.Redo{Feedback: "conflict markers are left in " + strings.Join(left, ", ")})
	}
	return t.inspect(ctx, result.Commit)
}

// again returns the redo, set to hand a change to the next attempt.
func (t *attempt) again(ctx context.Context, next carry, redo *swarm.Redo) error {
	if err := t.keep(ctx, next.Snapshot); err != nil {
		return err
	}
	redo.State = encode(next)
	return redo
}

func (t *attempt) askAgent(ctx context.Context, kept carry, start string, conflicts []string) (job.Result, error) {
	if t.u.Args.Local && t.profile.Remote {
		return job.Result{}, fault.Errorf(fault.Policy, "the unit is local, and the agent %s may send it to a remote model", t.profile.Name)
	}
	r, err := t.routeUnit(t.u, t.a.Number)
	if err != nil {
		return job.Result{}, err
	}
	prompt, err := t.instructions(ctx, kept, start, conflicts)
	if err != nil {
		return job.Result{}, err
	}
	return t.withFallback(ctx, r, func(m tier.Model) (job.Result, error) {
		t.Model, t.Unmetered = m.ID, t.profile.Unmetered
		if err := t.announce(ctx); err != nil {
			return job.Result{}, err
		}
		c := t.call(start)
		c.ID += "/" + m.ID
		c.heading += " with " + m.ID
		c.agent = t.cfg.Agent
		c.Agent = &job.AgentCall{Name: t.profile.Name, Model: m, Prompt: prompt, Proofs: t.u.Args.Proofs}
		return t.run(ctx, c)
	})
}

// unresolved returns those of the files that hold a conflict marker.
func (t *attempt) unresolved(ctx context.Context, commit string, files []string) ([]string, error) {
	var left []string
	for _, path := range files {
		text, err := t.cfg.Repo.ReadFile(ctx, commit, path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if bytes.Contains(append([]byte("\n"), text...), []byte("\n<<<<<<< ")) {
			left = append(left, path)
		}
	}
	return left, nil
}
