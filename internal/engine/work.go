package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/guard"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

// carry is the State of a redo: the change that the next attempt starts with.
type carry struct {
	From     string `json:"from,omitempty"`
	Snapshot string `json:"snapshot,omitempty"`
	// Intact says that nothing is known against the change. If it applies to
	// the tip, it is proved again without asking for more work.
	Intact bool `json:"intact,omitempty"`
	// Marked are files that may still hold conflict markers.
	Marked []string `json:"marked,omitempty"`
	// Miss says why a cached patch is not tried again.
	Miss string `json:"miss,omitempty"`
}

// attempt is one run of a unit's worker.
type attempt struct {
	*execution
	u *Unit
	a swarm.Attempt
	// Working is filled in as the attempt takes shape, and recorded before its job.
	journal.Working
}

func (x *execution) work(ctx context.Context, u *Unit, a swarm.Attempt) (journal.Work, error) {
	if x.skipped[u.Name] {
		return journal.Work{Skipped: true}, nil
	}
	t := &attempt{execution: x, u: u, a: a, Working: journal.Working{Task: u.ID, Serial: a.Serial}}
	var kept carry
	if err := decode(a.State, &kept); err != nil {
		return journal.Work{}, err
	}
	t.From, t.Epoch = x.queue.Tip()
	if a.Approval != nil && (!u.prompted() || a.State == nil) {
		t.From = a.Approval.Checkpoint
	}
	if x.cfg.Attaches && (a.Approval == nil || u.prompted()) {
		// The job that an earlier process left running started from its tip.
		if was := journal.View(x.cfg.Journal, func(s *journal.State) journal.Working { return s.Working[u.ID] }); was.Serial == a.Serial {
			t.From, t.Epoch = was.From, was.Epoch
		}
	}
	x.failedMu.Lock()
	delete(x.failedOn, u.ID)
	x.failedMu.Unlock()
	switch {
	case u.prompted():
		return t.prompt(ctx, kept)
	case a.Approval != nil && a.Approval.Done:
		return t.result(t.From), nil
	default:
		return t.command(ctx, kept)
	}
}

func (t *attempt) result(snapshot string) journal.Work {
	return journal.Work{From: t.From, Snapshot: snapshot, Serial: t.Serial, Epoch: t.Epoch}
}

func (t *attempt) call(commit string) call {
	return call{
		Job: job.Job{
			ID: fmt.Sprintf("%s/%d", t.u.ID, t.Serial), Kind: job.KindWork, Commit: commit,
			Setup: t.m.Setup, Access: t.u.Args.Access, Timeout: cmp.Or(t.u.Args.Timeout, DefaultTimeout), Local: t.u.Args.Local,
			Env: []string{"MUSTER_RUN=" + t.cfg.Meta.Run, "MUSTER_UNIT=" + t.u.Name, fmt.Sprintf("MUSTER_ATTEMPT=%d", t.a.Number)},
		},
		task: t.u.ID, heading: fmt.Sprintf("attempt %d", t.a.Number), once: !t.u.repeatable(),
	}
}

// announce records what the attempt's job is about to do.
func (t *attempt) announce(ctx context.Context) error { return t.cfg.Journal.Record(ctx, t.Working) }

func (t *attempt) command(ctx context.Context, kept carry) (journal.Work, error) {
	if kept.Intact && !t.u.repeatable() && !t.u.parks() {
		// Its effect has happened, so its patch moves instead.
		commit, conflicts, err := t.rebase(ctx, kept)
		if err == nil && len(conflicts) > 0 {
			err = &swarm.Redo{Feedback: conflictLine(conflicts)}
		}
		return t.result(commit), err
	}
	if t.cfg.Attaches {
		if err := t.announce(ctx); err != nil {
			return journal.Work{}, err
		}
	}
	c := t.call(t.From)
	c.Command = t.u.Task.Command
	if t.a.Approval != nil {
		// A job that an earlier approval started stands for this one only on the same commit.
		c.ID += fmt.Sprintf("/%.12s", t.From)
	}
	result, err := t.run(ctx, c)
	if err != nil {
		return journal.Work{}, err
	}
	if result.Failure != "" {
		t.noteFailure(t.u, t.a, t.result(t.From))
		// One that was approved parks again, as uncertain, for a person to judge.
		return journal.Work{}, &swarm.Redo{Feedback: "the command failed: " + result.Failure + "\n" + result.Output, Origin: result.Origin, Free: t.u.parks()}
	}
	if len(t.u.Args.Paths)+len(t.m.Protect) == 0 {
		return t.result(result.Commit), nil
	}
	return t.inspect(ctx, result.Commit)
}

// noteFailure remembers a unit's last failure, for [execution.pardons].
func (x *execution) noteFailure(u *Unit, a swarm.Attempt, work journal.Work) {
	if a.Number >= u.Task.Attempts && u.repeatable() && work.From != x.Checked() {
		x.failedMu.Lock()
		defer x.failedMu.Unlock()
		x.failedOn[u.ID] = work
	}
}

// rebase puts a kept change on the attempt's starting commit.
func (t *attempt) rebase(ctx context.Context, kept carry) (commit string, conflicts []string, err error) {
	if kept.Snapshot == kept.From {
		return t.From, nil, nil
	}
	if kept.From == t.From {
		return kept.Snapshot, nil, nil
	}
	merge, err := t.cfg.Repo.Apply(ctx, t.From, kept.From, kept.Snapshot)
	if err != nil {
		return "", nil, err
	}
	commit, err = t.commitTree(ctx, merge.Tree, t.From)
	return commit, merge.Conflicts, err
}

// commitTree returns a commit of the tree on parent, or parent if that has it.
func (e *Engine) commitTree(ctx context.Context, tree, parent string) (string, error) {
	if same, err := e.cfg.Repo.Tree(ctx, parent); same == tree || err != nil {
		return parent, err
	}
	return e.cfg.Repo.Commit(ctx, tree, parent, "Work in progress")
}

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

// finding holds a change against the rules. allowed lists the paths that broke none.
func (x *execution) finding(ctx context.Context, u *Unit, from, snapshot string) (f guard.Finding, allowed []string, err error) {
	changes, err := x.cfg.Repo.Changes(ctx, from, snapshot)
	if err != nil {
		return f, nil, err
	}
	if f, err = x.rules.Check(ctx, u.Rules(), from, snapshot, changes); err != nil {
		return f, nil, err
	}
	refused := map[string]bool{}
	for _, v := range f.Violations {
		refused[v.Path] = true
	}
	for _, c := range changes {
		if !refused[c.Path] {
			allowed = append(allowed, c.Path)
		}
	}
	return f, allowed, nil
}

// Rules returns the unit as the guard sees it.
func (u *Unit) Rules() guard.Unit {
	return guard.Unit{Prompt: u.prompted(), Proofs: u.Args.Proofs, Paths: u.Args.Paths, Unprotect: u.Args.Unprotect}
}

// inspect accepts a snapshot, or sends it back without what it may not change.
func (t *attempt) inspect(ctx context.Context, snapshot string) (journal.Work, error) {
	work := t.result(snapshot)
	if !work.Changed() {
		return work, nil
	}
	f, allowed, err := t.finding(ctx, t.u, t.From, snapshot)
	if work.Tests = len(f.Tests)+len(f.Inline) > 0; err != nil || len(f.Violations) == 0 {
		return work, err
	}
	var list []string
	for _, v := range f.Violations[:min(len(f.Violations), 50)] {
		list = append(list, v.String())
	}
	redo := &swarm.Redo{Feedback: "it changed what it may not, which was undone: " + strings.Join(slices.Compact(list), "; ")}
	rest, err := t.only(ctx, work, allowed)
	if err != nil {
		return work, err
	}
	return work, t.again(ctx, carry{From: t.From, Snapshot: rest}, redo)
}

// only returns a commit with just these paths of a change.
func (e *Engine) only(ctx context.Context, work journal.Work, paths []string) (string, error) {
	tree, err := e.cfg.Repo.Pick(ctx, work.From, work.Snapshot, paths)
	if err != nil {
		return "", err
	}
	return e.commitTree(ctx, tree, work.From)
}
