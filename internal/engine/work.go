package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/swarm/job"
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
