package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/swarm/job"
)

// worker is one attempt at a unit's work.
type worker struct {
	x    *execution
	unit *spec.Unit
	// task is the scheduler's word on the attempt: its number and its approval.
	task swarm.Attempt
	// state is the unit's, when the attempt began.
	state journal.Unit
	plan  attempt.Plan
	// start is the attempt's change before any work: empty, on its starting commit.
	start event.Change
	// early says that work which the unit once came after has yet to land again.
	early bool
	// cacheMiss says why no cached patch is used.
	cacheMiss string
	// marked are the files that were handed to the agent with conflict markers.
	marked []string
	// strongProof is learned while the agent works.
	strongProof *future[bool]
}

// work is a unit's worker task. It returns a change that is ready for its
// proofs, or a redo, a hold or a wait.
func (x *execution) work(ctx context.Context, u *spec.Unit, a swarm.Attempt) (event.Change, error) {
	x.trials.drop(ctx, u.ID)
	if err := x.withdrawIfRetried(ctx, u); err != nil {
		return event.Change{}, err
	}
	w := &worker{x: x, unit: u, task: a, state: x.engine.stateOf(u)}
	history, err := w.history()
	if err != nil {
		return event.Change{}, err
	}
	w.plan = attempt.Begin(u, history)
	switch w.plan.Action {
	case attempt.Skip:
		return x.engine.skippedChange(u, a.Serial), nil
	case attempt.Keep:
		entry, _ := x.engine.queue.Entry(u.ID)
		return entry.Change, nil
	case attempt.AskPerson:
		return event.Change{}, holdForQuestion(w.plan.Kept.Change)
	}
	change, err := w.makeChange(ctx)
	if err != nil || change.Empty() {
		return change, err
	}
	// It is signed before its proofs run, and after its work is on record. If the key
	// fails, its landing asks again, and fails with the change in hand.
	if signed, err := x.engine.commits.signed(ctx, change.Snapshot); err == nil {
		change.Snapshot = signed
	}
	return change, x.engine.keep(ctx, change.Snapshot)
}

// makeChange reuses the kept change if it can, and otherwise has the work done.
func (w *worker) makeChange(ctx context.Context) (event.Change, error) {
	w.early = w.task.Approval == nil && w.state.HasPast() && w.x.order.isEarly(w.unit)
	if w.early && w.plan.Kept.Early {
		return event.Change{}, swarm.ErrLater
	}
	if w.plan.Action.Reuses() && !w.plan.Kept.OnTrial {
		w.x.inviteGuests(ctx, inOrder)
	}
	if w.plan.Action.Reuses() {
		change, reused, err := w.reuse(ctx)
		if reused || err != nil {
			return change, err
		}
	}
	if w.task.Approval == nil && w.x.order.holdsNewWork(w.task) {
		return event.Change{}, swarm.ErrLater
	}
	w.x.inviteGuests(ctx, early)
	if w.plan.Parks && !w.approvalStands() {
		return event.Change{}, w.holdForApproval()
	}
	if err := w.findStart(ctx); err != nil {
		return event.Change{}, err
	}
	if w.unit.IsPrompt() {
		return w.doPrompt(ctx)
	}
	return w.runCommand(ctx)
}

func (w *worker) history() (attempt.History, error) {
	e := w.x.engine
	state := w.state
	h := attempt.History{
		Skipped: w.x.skipped[w.unit.ID], Spent: state.Spent, Latest: state.Latest, Newer: state.Newer, HasLanded: state.HasLanded,
		Held: state.Held, WasApproved: state.Working.Task != "", MustPark: state.MustPark || state.Retried && w.unit.IsEffect() && e.anyEffectStarted(),
	}
	_, h.OnLine = e.queue.Entry(w.unit.ID)
	h.NeedsRedone = state.Latest.SameTree && e.needsRedone(w.unit, map[*spec.Unit]bool{})
	if approval := w.task.Approval; approval != nil {
		h.Approved = true
		h.Done = approval.Done
	}
	retry, err := decode[event.Retry](w.task.State)
	// What a person said is in the journal, which also knows whether it has been acted on.
	if w.task.State != nil && retry.Steer == nil {
		h.Retry = &retry
	}
	return h, err
}

// findStart settles the commit that the attempt starts from.
func (w *worker) findStart(ctx context.Context) error {
	e := w.x.engine
	w.start = event.Change{Unit: w.unit.ID, Serial: w.task.Serial}
	// A job that an earlier process left running started from that process's tip.
	// An approved command is another matter, as each approval names its commit.
	earlier := w.state.Working
	attach := e.cfg.Attaches && earlier.Serial == w.task.Serial && (w.task.Approval == nil || w.unit.IsPrompt())
	if w.plan.Base == attempt.CheckedTip && !attach {
		if err := w.checkTip(ctx); err != nil {
			return err
		}
	}
	line := e.queue.Line()
	w.start.Epoch = line.Epoch()
	switch {
	case attach:
		w.start.From = earlier.From
		w.start.Epoch = earlier.Epoch
	case w.plan.Parks && w.state.ApprovedOn != "":
		if !w.approvalStands() { // the check has rewound it
			return w.holdForApproval()
		}
		w.start.From = w.state.ApprovedOn
	case w.plan.Base == attempt.ApprovedCommit:
		w.start.From = ids.Commit(w.task.Approval.Checkpoint)
	case w.plan.Base == attempt.CheckedTip:
		w.start.From = line.Checked()
	default:
		w.start.From = line.Tip()
	}
	w.start.Snapshot = w.start.From
	w.x.unstarted.remove(w.unit)
	return nil
}

// checkTip runs a full check. It returns redos if that took a need of the unit
// off the line.
func (w *worker) checkTip(ctx context.Context) error {
	if _, err := w.x.engine.fullCheck(ctx); err != nil {
		return err
	}
	if w.x.engine.queue.Undermined(w.unit) {
		return w.notStarted()
	}
	return nil
}

func (w *worker) notStarted() error {
	o := attempt.Outcome{Kind: attempt.NotStarted, Change: w.plan.Kept.Change, Feedback: w.state.Feedback, Marked: w.plan.Kept.Marked}
	o.Change.Serial = w.start.Serial
	return errors.Join(w.x.evictions(), w.x.redo(w.unit, o))
}

// setupFailed answers a setup that fails on the attempt's starting commit and
// not on the last checked one. Some landed unit broke it, and a check finds which.
func (w *worker) setupFailed(ctx context.Context) error {
	if _, err := w.x.engine.fullCheck(ctx); err != nil {
		return err
	}
	return w.notStarted()
}

// call returns the attempt's job on a commit, but for its command or its agent.
// It need not ask for a clean checkout: the runner gives work no build that is
// stale, and an effect always a clean one.
func (w *worker) call(commit ids.Commit) call {
	u := w.unit
	m := w.x.mission
	return call{
		task: u.ID.Work(), heading: fmt.Sprintf("attempt %d", w.task.Number),
		job: job.Job{
			ID: fmt.Sprintf("%s/%d", u.ID, w.task.Serial), Kind: job.KindWork, Commit: string(commit), Effect: u.IsEffect(),
			Setup: m.Setup, Constants: m.Env, Access: u.Access, Timeout: u.JobTimeout(), Local: u.Local,
			Env: append(u.Item.Env(), "MUSTER_RUN="+w.x.engine.cfg.Run.Run, "MUSTER_UNIT="+u.ID.Name(), fmt.Sprintf("MUSTER_ATTEMPT=%d", w.task.Number)),
		},
	}
}

// announce records that the attempt's job is about to start.
func (w *worker) announce(ctx context.Context, model string) error {
	e := w.x.engine
	working := event.Working{
		Task: w.unit.ID.Work(), Change: event.Change{From: w.start.From, Serial: w.start.Serial, Epoch: w.start.Epoch},
		Model: model, CacheMiss: w.cacheMiss, Unmetered: model != "" && e.profile.Unmetered,
	}
	if w.unit.IsEffect() {
		working.Effect = w.unit.Command
	}
	return e.record(ctx, working)
}

// changeTo returns the attempt's change that ends in the tree. Its snapshot is the
// very commit that will land, once signed, if the tip does not move, so its proofs need not run twice.
// With no message by its agent, it keeps that of the change that it goes on from.
func (w *worker) changeTo(ctx context.Context, tree ids.Tree, byAgent string) (event.Change, error) {
	e := w.x.engine
	change := w.start.Carrying(w.plan.Kept.Change)
	change.Message = cmp.Or(byAgent, change.Message)
	before, err := e.cfg.Repo.Tree(ctx, change.From)
	if err != nil || tree == before || tree == "" {
		return change, err
	}
	change.Snapshot, err = e.commits.of(ctx, w.unit, change.Message, tree, change.From)
	return change, err
}

// setback ends the attempt with an outcome, whose change is made durable first.
func (w *worker) setback(ctx context.Context, o attempt.Outcome) (event.Change, error) {
	if !o.Change.Empty() {
		if err := w.x.engine.keep(ctx, o.Change.Snapshot); err != nil {
			return event.Change{}, err
		}
	}
	if o.Kind == attempt.ProofFailed || o.Kind == attempt.NothingChanged {
		return event.Change{}, w.x.redoUnlessUndermined(ctx, w.unit, o)
	}
	return event.Change{}, w.x.redo(w.unit, o)
}
