package land

import (
	"context"
	"slices"

	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// Withdraw takes units of the mission under way off the line, however long they
// have been there, and lands again the later changes that can do without them.
// Nothing is blamed. All of the mission's entries are provisional again, as no full
// check has seen the commit under the first that goes.
func (q *Queue) Withdraw(ctx context.Context, units ...ids.Unit) error {
	if err := q.takeTurn(ctx); err != nil {
		return err
	}
	defer q.endTurn()
	line := q.Line()
	keep := slices.IndexFunc(line.Entries, func(e event.Entry) bool { return slices.Contains(units, e.Unit) })
	if keep < 0 {
		return nil
	}
	x := newExtension(q.newEvidence(), line.At(keep))
	var later []event.Change
	for i := keep; i < len(line.Entries); i++ {
		c := line.ChangeAt(i)
		if slices.Contains(units, c.Unit) {
			x.reject(event.Rejection{Change: c})
			continue
		}
		c.Early = true
		later = append(later, c)
	}
	if err := x.extend(ctx, later); err != nil {
		return err
	}
	m := event.Moved{Keep: keep, Landed: x.built.entries, Withdrawal: true}
	for _, r := range x.rejected {
		r.Early = false
		m.Evicted = append(m.Evicted, event.Rejection{Change: r.Change})
	}
	mission := line.Entries[keep].Unit.Mission()
	first := slices.IndexFunc(line.Entries, func(e event.Entry) bool { return e.Unit.Mission() == mission })
	m.Floor = min(line.Floor, first)
	return q.move(ctx, m)
}
