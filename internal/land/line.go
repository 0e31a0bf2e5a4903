package land

import (
	"cmp"
	"slices"

	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// Line is the line as its records leave it. A copy stays as it is when the
// original moves on.
type Line struct {
	Base    ids.Commit
	Entries []event.Entry
	// Floor is how many entries the last full check covered, and Obligations
	// what it found to hold. They are nil if it did not record them.
	Floor       int
	Obligations []event.Obligation
	// Rewinds lists the units that each rewind took off. Its length is the epoch.
	Rewinds [][]ids.Unit
	// Intermittent are the proofs that a change has been seen to make fail now and then.
	Intermittent []event.Proof
}

// Move folds in a change of the line.
func (l *Line) Move(m event.Moved) {
	if m.Keep < len(l.Entries) {
		l.Entries = slices.Clip(l.Entries[:m.Keep])
	}
	l.Entries = append(l.Entries, m.Landed...)
	if m.Withdrawal {
		l.Floor = m.Floor
		l.Obligations = nil
	}
	if len(m.Evicted) == 0 {
		return
	}
	var units []ids.Unit
	for _, r := range m.Evicted {
		units = append(units, r.Unit)
		if r.Broke != nil && r.Broke.Intermittent {
			l.Intermittent = append(l.Intermittent, r.Broke.Proof)
		}
	}
	l.Rewinds = append(l.Rewinds, units)
}

// Check folds in a full check.
func (l *Line) Check(c event.Checked) {
	l.Floor = min(c.Floor, len(l.Entries))
	l.Obligations = c.Obligations
}

// At returns the commit after n entries.
func (l Line) At(n int) ids.Commit { return span{l.Base, l.Entries}.at(n) }

// ChangeAt returns the change of entry i as it stands on the line, for use on
// another. It names only commits of the line, which outlast the worker's own.
func (l Line) ChangeAt(i int) event.Change {
	e := l.Entries[i]
	c := e.Change
	if c.Empty() {
		c.RanOn = cmp.Or(c.RanOn, c.Snapshot)
	}
	c.Clean = c.Clean && c.Snapshot == e.Commit
	c.From = l.At(i)
	c.Snapshot = e.Commit
	c.OnTrial = false
	c.Early = false
	return c
}

// Index returns a unit's place on the line, or -1.
func (l Line) Index(unit ids.Unit) int {
	return slices.IndexFunc(l.Entries, func(e event.Entry) bool { return e.Unit == unit })
}

// Tip returns the newest commit.
func (l Line) Tip() ids.Commit { return l.At(len(l.Entries)) }

// Checked returns the commit of the last full check, or the base.
func (l Line) Checked() ids.Commit { return l.At(l.Floor) }

// Epoch counts the rewinds so far.
func (l Line) Epoch() int { return len(l.Rewinds) }

// Has reports whether the commit is on the line.
func (l Line) Has(commit ids.Commit) bool {
	return commit == l.Base || slices.ContainsFunc(l.Entries, func(e event.Entry) bool { return e.Commit == commit })
}

// IsProvisional reports whether the commit is on the line, above the last full check.
func (l Line) IsProvisional(commit ids.Commit) bool {
	return commit != l.Checked() && slices.ContainsFunc(l.Entries[l.Floor:], func(e event.Entry) bool { return e.Commit == commit })
}

// provisional returns the entries above the floor.
func (l Line) provisional() span { return span{l.Checked(), l.Entries[l.Floor:]} }

// span is a stretch of entries on top of a commit.
type span struct {
	base    ids.Commit
	entries []event.Entry
}

// at returns the commit after n entries.
func (s span) at(n int) ids.Commit {
	if n == 0 {
		return s.base
	}
	return s.entries[n-1].Commit
}

func (s span) tip() ids.Commit { return s.at(len(s.entries)) }

func changesOf(entries []event.Entry) []event.Change {
	changes := make([]event.Change, len(entries))
	for i, e := range entries {
		changes[i] = e.Change
	}
	return changes
}
