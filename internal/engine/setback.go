package engine

import (
	"context"
	"errors"
	"strings"

	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm"
)

// redo is the one way back to a unit's worker. [attempt.After] decides what it
// carries and what it costs.
func (x *execution) redo(u *spec.Unit, o attempt.Outcome) error {
	next := attempt.After(u, o)
	return &swarm.Redo{
		Task: string(u.ID.Work()), Serial: o.Change.Serial, State: spec.Marshal(next.Retry),
		Free: next.Free, Final: next.Final, Feedback: next.Feedback, Origin: next.Origin, Cause: next.Cause,
	}
}

// redoUnlessUndermined is redo for a failure that the commit under the change could
// explain. An agent is not paid again until that commit has had a full check. A
// command costs nothing, and is pardoned later if need be.
func (x *execution) redoUnlessUndermined(ctx context.Context, u *spec.Unit, o attempt.Outcome) error {
	if !u.IsPrompt() || o.Change.Early {
		return x.redo(u, o)
	}
	sound, err := x.isSound(ctx, o.Change.From)
	if err != nil {
		return err
	}
	if !sound {
		o = attempt.Outcome{Kind: attempt.Undermined, Change: o.Change}
	}
	return errors.Join(x.evictions(), x.redo(u, o))
}

// isSound reports whether a commit is on the line once a full check has covered it.
func (x *execution) isSound(ctx context.Context, commit ids.Commit) (bool, error) {
	queue := x.engine.queue
	if queue.Line().IsProvisional(commit) {
		if _, err := x.engine.fullCheck(ctx); err != nil {
			return false, err
		}
	}
	return queue.Line().Has(commit), nil
}

// redoRejected sends back a change that the line has refused or taken off.
func (x *execution) redoRejected(u *spec.Unit, r event.Rejection) error {
	o := attempt.Outcome{Kind: attempt.Undermined, Change: r.Change}
	switch {
	case len(r.Conflicts) > 0:
		o.Kind = attempt.Conflict
		o.Feedback = conflictText(r.Conflicts)
	case r.Broke != nil && len(r.Broke.Rewritten) > 0:
		o.Kind = attempt.SetupRewrites
		o.Feedback = "with its change, " + r.Broke.Reason
	case r.Broke != nil && r.Broke.Proof.BaseJudges:
		o = x.breachOutcome(u, r)
	case r.Broke != nil:
		o.Kind = attempt.Broke
		o.Feedback = x.brokeText(u, r.Broke)
	}
	return x.redo(u, o)
}

// breachOutcome answers a change that the full check has faulted under the base's
// judges, as the table for a single change would.
func (x *execution) breachOutcome(u *spec.Unit, r event.Rejection) attempt.Outcome {
	breach := *r.Broke
	if owner := x.engine.missions().Unit(breach.Owner); owner != nil && isPrivate(owner, u) {
		breach = event.Failure{Proof: event.Proof{Command: "a proof of the local unit " + owner.ID.Name()}, Reason: "its output is private", Softened: breach.Softened}
	}
	o := attempt.Outcome{Kind: attempt.BrokeBaseJudges, Change: r.Change, Feedback: "the full check faults it: " + breach.Error()}
	// One that was read for this already has nothing more to gain by that.
	if r.Empty() || r.Breach != nil || breach.Softened && r.Objection == "" {
		o.Kind = attempt.Softened
		o.Feedback += "\n" + softenedAdvice
		return o
	}
	o.Change.Breach = &breach
	return o
}

// evictions returns a redo for each unit that a rewind took off the line, and
// that the scheduler still takes for landed; nil if there is none.
func (x *execution) evictions() error {
	var redos []error
	for _, r := range journal.View(x.engine.cfg.Journal, func(s *journal.State) []event.Rejection { return s.Evicted }) {
		if u := x.mission.Unit(r.Unit); u != nil {
			redos = append(redos, x.redoRejected(u, r))
		}
	}
	return errors.Join(redos...)
}

// pardons gives another attempt to each unit that failed on top of a commit
// that has since been rewound.
func (x *execution) pardons() error {
	line := x.engine.queue.Line()
	if line.Epoch() == 0 {
		return nil
	}
	exhausted := journal.View(x.engine.cfg.Journal, func(s *journal.State) (units []journal.Unit) {
		for _, u := range s.Units {
			if u.Exhausted {
				units = append(units, *u)
			}
		}
		return units
	})
	var redos []error
	for _, state := range exhausted {
		u := x.mission.Unit(state.ID)
		if u != nil && attempt.MayBePardoned(u, state.Cause) && !line.Has(state.Latest.From) {
			redos = append(redos, x.redo(u, attempt.Outcome{Kind: attempt.Undermined, Change: state.Latest.Change}))
		}
	}
	return errors.Join(redos...)
}

func conflictText(files []string) string {
	return "its change conflicts with work that landed meanwhile, in " + strings.Join(files, ", ")
}

// brokeText tells u which proof its change broke.
func (x *execution) brokeText(u *spec.Unit, f *event.Failure) string {
	verb := "broke"
	if f.Intermittent {
		verb = "now and then breaks"
	}
	owner := x.engine.missions().Unit(f.Owner)
	switch {
	case f.Proof.Command == "":
		return "with its change, " + f.Reason + "\n" + f.Output
	case owner == nil:
		return "its change " + verb + " the guard " + f.Error()
	case owner == u:
		return "in a fresh clone of the tip, with the work that landed meanwhile, its change fails its proof " + f.Error()
	case isPrivate(owner, u) && u.IsPrompt():
		return "its change " + verb + " a proof of the local unit " + owner.ID.Name() + ", whose output is private"
	}
	return "its change " + verb + " a proof of " + owner.ID.Name() + ", " + f.Error()
}
