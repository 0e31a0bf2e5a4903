package land

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// ErrRed means that a proof fails on the tip and no landed unit is to blame.
// The [*event.Failure] is in the same chain.
var ErrRed = errors.New("no unit is to blame")

// Check is the full check. It runs every obligation on the tip, cleanly,
// rewinds past each culprit, and returns the commit on which all of them passed.
func (q *Queue) Check(ctx context.Context) (ids.Commit, error) {
	if err := q.takeTurn(ctx); err != nil {
		return "", err
	}
	defer q.endTurn()
	return q.check(ctx)
}

func (q *Queue) check(ctx context.Context) (ids.Commit, error) {
	missions := q.cfg.Missions()
	for {
		line := q.Line()
		checked := event.Checked{Floor: len(line.Entries), Commit: line.Tip(), Obligations: obligations(missions, line.Entries)}
		// On the same entries, only a later mission's guards can add an obligation.
		if line.Floor == checked.Floor && line.Obligations != nil && len(line.Obligations) == len(checked.Obligations) {
			return checked.Commit, nil
		}
		var all dueList
		all.addGuards(missions)
		all.addEntries(missions, line.Entries, line.Floor, everyUnit)
		if checked.Commit != line.Checked() {
			all.addSetup(missions)
		}
		rewound, err := q.rewindOnBreach(ctx, line, all.list)
		if !rewound && err == nil && q.cfg.BaseJudges && checked.Floor > line.Floor {
			// These come second, as they build on the runs of the first.
			rewound, err = q.rewindOnBreach(ctx, line, underBaseJudges(missions, line))
		}
		if err != nil {
			return "", err
		}
		if rewound {
			continue
		}
		if err := q.cfg.Record(context.WithoutCancel(ctx), checked); err != nil {
			return "", err
		}
		q.mu.Lock()
		q.line.Check(checked)
		q.mu.Unlock()
		return checked.Commit, nil
	}
}

// LandMilestone runs the guards, the proofs of the milestone's units and its own
// on the tip, cleanly, and gives it its place on the line. It stops early, and
// says so, after a rewind.
func (q *Queue) LandMilestone(ctx context.Context, m *spec.Unit, serial int) (rewound bool, err error) {
	if err := q.takeTurn(ctx); err != nil {
		return false, err
	}
	defer q.endTurn()
	if _, landed := q.Entry(m.ID); landed {
		return false, nil
	}
	if q.Undermined(m) {
		return true, nil
	}
	members := map[ids.Unit]bool{}
	for _, u := range m.Needs {
		members[u.ID] = true
	}
	line := q.Line()
	missions := q.cfg.Missions()
	var all dueList
	all.addGuards(missions)
	all.addEntries(missions, line.Entries, line.Floor, func(id ids.Unit) bool { return members[id] })
	all.addProofs(m, 0)
	rewound, err = q.rewindOnBreach(ctx, line, all.list)
	if rewound || err != nil {
		return rewound, err
	}
	tip := line.Tip()
	change := event.Change{Unit: m.ID, From: tip, Snapshot: tip, Serial: serial, Epoch: line.Epoch(), Clean: true}
	return false, q.move(ctx, event.Moved{Keep: len(line.Entries), Landed: []event.Entry{{Change: change, Commit: tip}}})
}

// rewindOnBreach runs the proofs on the tip. If one does not hold, it takes the
// culprit off the line and lands the later changes again, all in one move.
func (q *Queue) rewindOnBreach(ctx context.Context, line Line, list []due) (rewound bool, err error) {
	open := line.provisional()
	e := q.newEvidence()
	b, err := e.findCulprit(ctx, open, list)
	if b == nil || err != nil {
		return false, err
	}
	if b.culprit == nobody {
		return false, fmt.Errorf("the tip fails, and %w: %w", ErrRed, b.failure)
	}
	q.passes.distrustAdvice(b.proof)
	x := newExtension(e, open.at(b.culprit))
	x.reject(event.Rejection{Change: open.entries[b.culprit].Change, Broke: b.failure})
	if err := x.extend(ctx, changesOf(open.entries[b.culprit+1:])); err != nil {
		return false, err
	}
	// A later change that fails on the rebuilt line, which is unchecked, has not
	// been shown to be at fault.
	for i := 1; i < len(x.rejected); i++ {
		x.rejected[i].Broke = nil
	}
	return true, q.move(ctx, event.Moved{Keep: line.Floor + b.culprit, Landed: x.built.entries, Evicted: x.rejected})
}

// findCulprit returns a clean breach with its blame settled, or nil if all hold.
func (e *evidence) findCulprit(ctx context.Context, s span, list []due) (*breach, error) {
	for {
		b, err := e.findBreach(ctx, s, list, true)
		if b == nil || err != nil {
			return nil, err
		}
		// Blame gives nil only once the proof has passed at the top, so this ends.
		b, err = e.blame(ctx, s, b)
		if b != nil || err != nil {
			return b, err
		}
	}
}
