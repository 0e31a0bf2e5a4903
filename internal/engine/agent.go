package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/message"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/swarm/job"
)

// maxSummary bounds the agent's account of its change.
const maxSummary = 4000

// doPrompt gets a prompt unit's change: from the cache if that will do, and
// otherwise from the agent.
func (w *worker) doPrompt(ctx context.Context) (event.Change, error) {
	e := w.x.engine
	w.cacheMiss = w.plan.Kept.CacheMiss
	if w.plan.Action == attempt.TryCache {
		change, hit, err := w.fromCache(ctx)
		if hit || err != nil {
			return change, err
		}
	}
	if w.unit.Local && e.profile.Remote {
		return event.Change{}, fault.Errorf(fault.Policy, "the unit is local, and the agent %s may send it to a remote model", e.profile.Name)
	}
	ladder, err := w.ladder(ctx)
	if err != nil {
		return event.Change{}, err
	}
	n := w.task.Number
	if w.plan.StartsAfresh(n > 1 && ladder.Model(n).ID != ladder.Model(n-1).ID) {
		w.plan.Kept = event.Retry{}
	}
	kept, conflicts, err := w.rebaseKept(ctx)
	if err != nil {
		return kept, err
	}
	if len(conflicts) > 0 && w.early {
		return kept, swarm.ErrLater
	}
	w.marked = spec.Union(w.plan.Kept.Marked, conflicts)
	w.strongProof = inBackground(w.x.background, func() (bool, error) { return w.hasStrongProof(w.x.background.ctx) })
	turn := w.runAgents(ctx, ladder, kept, conflicts)
	if turn.err != nil {
		return event.Change{}, turn.err
	}
	if turn.result.SetupFailed {
		return event.Change{}, w.setupFailed(ctx)
	}
	summary, _ := message.Split(turn.result.Answer)
	said := event.Said{Unit: w.unit.ID, Summary: text.ClipMiddle(summary, maxSummary), Model: turn.model}
	return w.takeResult(ctx, turn.result, turn.kept, said)
}

// takeResult records what an agent left, having started from kept, and goes on with it.
func (w *worker) takeResult(ctx context.Context, result job.Result, kept event.Change, said event.Said) (event.Change, error) {
	e := w.x.engine
	change, err := w.changeOf(ctx, result)
	if err != nil {
		return change, err
	}
	whole := result.Failure == "" || result.Origin == fault.Model
	var worked []event.Payload
	if whole && !change.Empty() {
		worked = append(worked, event.Worked{Change: change, Marked: w.marked})
		err = e.keep(ctx, change.Snapshot)
	}
	if err == nil {
		err = w.recordTry(ctx, said, worked)
	}
	switch {
	case err != nil:
		return change, err
	case !whole:
		o := attempt.Outcome{Kind: attempt.NoSnapshot, Change: change, Marked: w.marked, Feedback: result.Failure + "\n" + result.Output, Origin: result.Origin}
		if result.Tree == "" {
			o.Change = kept
		}
		return w.setback(ctx, o)
	case change.Empty():
		return w.nothingChanged(ctx, change, result)
	}
	return w.accept(ctx, change)
}

// recordTry records an agent's account, with its work. The history of outcomes
// wants to know if the proof was strong, so the work of an agent that was quicker
// than its proofs is recorded twice: at once, lest a kill lose it, and with its account.
func (w *worker) recordTry(ctx context.Context, said event.Said, worked []event.Payload) error {
	e := w.x.engine
	if len(worked) > 0 && e.keepsHistory() && !w.strongProof.isDone() {
		if err := e.cfg.Journal.Record(ctx, worked...); err != nil {
			return err
		}
	}
	if e.keepsHistory() || w.unit.Candidates > 1 {
		said.StrongProof, _ = w.strongProof.wait(ctx) // grading meets its error again
	}
	return e.cfg.Journal.Record(context.WithoutCancel(ctx), append([]event.Payload{said}, worked...)...)
}

// nothingChanged answers an agent that left the tree as it was. If the proofs
// pass there, it may be right, and the empty change goes on to a person with its reason.
func (w *worker) nothingChanged(ctx context.Context, change event.Change, result job.Result) (event.Change, error) {
	feedback := "the agent changed nothing"
	if change.Objection != "" {
		feedback += ", and says: " + change.Objection
	}
	if result.Failure != "" {
		feedback += ": " + result.Failure + "\n" + result.Output
	}
	passes := result.Failure == ""
	for _, command := range w.unit.Proofs {
		if passes {
			run, err := w.x.engine.prover.observe(ctx, land.Run{Proof: w.unit.Proof(command), Owner: w.unit.ID, Commit: change.From})
			if err != nil {
				return change, err
			}
			passes = run.Passed()
		}
	}
	if !passes {
		return w.setback(ctx, attempt.Outcome{Kind: attempt.NothingChanged, Change: change, Feedback: feedback + ignoredText(change)})
	}
	summary, _ := message.Split(result.Answer)
	change.Objection = cmp.Or(change.Objection, summary)
	return change, nil
}

// markersLeft returns an outcome if a file that had conflict markers still has one.
func (w *worker) markersLeft(ctx context.Context, change event.Change) (*attempt.Outcome, error) {
	var left []string
	for _, path := range w.marked {
		content, err := w.x.engine.cfg.Repo.ReadFile(ctx, change.Snapshot, path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if bytes.Contains(append([]byte("\n"), content...), []byte("\n<<<<<<< ")) {
			left = append(left, path)
		}
	}
	if len(left) == 0 {
		return nil, nil
	}
	return &attempt.Outcome{Kind: attempt.MarkersLeft, Change: change, Marked: w.marked, Feedback: "conflict markers are left in " + strings.Join(left, ", ")}, nil
}

// changeOf returns the change in an agent's snapshot.
func (w *worker) changeOf(ctx context.Context, result job.Result) (event.Change, error) {
	_, byAgent := message.Split(result.Answer)
	if kept := w.plan.Kept; kept.Intact && !kept.Empty() { // it has only resolved a conflict
		byAgent = cmp.Or(kept.Message, byAgent)
	}
	change, err := w.changeTo(ctx, ids.Tree(result.Tree), byAgent)
	objection := strings.TrimSpace(result.Objection)
	// Of what the kept change had, only this is true of the agent's.
	return event.Change{
		Unit: change.Unit, From: change.From, Snapshot: change.Snapshot, Serial: change.Serial, Epoch: change.Epoch, Message: change.Message,
		Joined: change.Joined, Generated: change.Generated, Hollow: change.Hollow, Objection: objection, Asks: objection != "", Ignored: result.Ignored,
	}, err
}

// ignoredText tells an agent whose proof failed of the files that never reached it.
func ignoredText(change event.Change) string {
	if len(change.Ignored) == 0 {
		return ""
	}
	return "\nThese new files are ignored by git, so they are no part of the change; if one is needed, change the rule or `git add -f` it: " +
		strings.Join(change.Ignored, ", ")
}
