package carry

import (
	"bytes"
	"slices"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// From is the run that is amended, as far as one of its missions goes.
type From struct {
	// State has the pending answers and retries applied.
	State   *journal.State
	Mission *spec.Mission
	// Approved has the commit of each approval that is unspent.
	Approved map[ids.Unit]ids.Commit
	// Has reports whether a commit is still to be had.
	Has func(ids.Commit) bool
}

// To is the mission that takes its place.
type To struct {
	Mission *spec.Mission
	// Start is the commit that it starts on. SameTree says that the other one started on the same files.
	Start    ids.Commit
	SameTree bool
	Contract string
	// AfterEffect says that some effect has started in an earlier run.
	AfterEffect bool
}

// Span returns where the mission's entries begin and end on the line.
func (f From) Span() (first, end int) {
	before := map[ids.Mission]bool{}
	for _, m := range f.State.Missions {
		if m.ID == f.Mission.ID {
			break
		}
		before[m.ID] = true
	}
	for _, e := range f.State.Line.Entries {
		switch mission := e.Unit.Mission(); {
		case before[mission]:
			first++
			end++
		case mission == f.Mission.ID:
			end++
		}
	}
	return first, end
}

// Nothing returns what a mission takes over if no earlier run got as far as it.
func Nothing(to To) event.Carried {
	var c event.Carried
	for _, u := range to.Mission.Units {
		c.Units = append(c.Units, newUnit(u, to))
	}
	return c
}

func newUnit(u *spec.Unit, to To) event.Past {
	return event.Past{Unit: u.ID, Fate: event.New, MustPark: u.IsEffect() && to.AfterEffect}
}

// carrier holds what is settled for the line as a whole.
type carrier struct {
	from From
	to   To
	// place has each unit's index on the old line, and after each commit's count of entries.
	place map[ids.Unit]int
	after map[ids.Commit]int
	// renamed has the old unit of each prompt that has only a new id.
	renamed map[ids.Unit]*spec.Unit
	// kept is where the entries that stay as they are end, or -1 if not even the start stays.
	kept int
	// unchanged is where those end that are kept, or proved again on the same files.
	unchanged int
}

// Mission returns what the new mission takes over.
func Mission(from From, to To) event.Carried {
	line := from.State.Line
	first, end := from.Span()
	c := &carrier{from: from, to: to, place: map[ids.Unit]int{}, after: map[ids.Commit]int{line.At(first): first}, kept: -1, unchanged: -1}
	for i := first; i < end; i++ {
		c.place[line.Entries[i].Unit] = i
		if !line.Entries[i].Empty() {
			c.after[line.Entries[i].Commit] = i + 1
		}
	}
	var carried event.Carried
	if c.startStays(line.At(first)) {
		for c.kept = first; c.kept < end && c.stays(line.Entries[c.kept]); c.kept++ {
			carried.Kept = append(carried.Kept, c.keptChange(c.kept))
		}
	}
	was, now := from.Mission, to.Mission
	if to.SameTree && same(was.Setup, now.Setup) && same(was.Env, now.Env) {
		for c.unchanged = first; c.unchanged < end && c.leavesSameFiles(line.Entries[c.unchanged]); {
			c.unchanged++
		}
	}
	c.findRenamed()
	for _, u := range now.Units {
		carried.Units = append(carried.Units, c.past(u))
	}
	for _, u := range was.Units {
		if now.Unit(u.ID) == nil {
			carried.Dropped = append(carried.Dropped, u.ID.Name())
		}
	}
	carried.Order = slices.DeleteFunc(from.State.LandingOrder(), func(id ids.Unit) bool { return id.Mission() != now.ID || now.Unit(id) == nil })
	return carried
}

// findRenamed pairs the prompts that are new with the same ones that are gone.
func (c *carrier) findRenamed() {
	gone := map[string]*spec.Unit{}
	for _, u := range c.from.Mission.Units {
		if u.IsPrompt() && c.to.Mission.Unit(u.ID) == nil {
			gone[u.Prompt] = u
		}
	}
	c.renamed = map[ids.Unit]*spec.Unit{}
	for _, u := range c.to.Mission.Units {
		if c.from.Mission.Unit(u.ID) == nil && gone[u.Prompt] != nil {
			c.renamed[u.ID] = gone[u.Prompt]
			delete(gone, u.Prompt)
		}
	}
}

func (c *carrier) newContract() bool { return c.from.State.Created.Contract != c.to.Contract }

func (c *carrier) startStays(start ids.Commit) bool {
	// Version 1 did not record which edits of judges were accepted.
	return start == c.to.Start && c.from.State.Created.Version > 1 && !c.newContract() && same(c.from.Mission.Shared, c.to.Mission.Shared)
}

// stays reports whether an entry can stay, given that all before it do.
func (c *carrier) stays(e event.Entry) bool {
	u := c.to.Mission.Unit(e.Unit)
	if u == nil || !c.from.Has(e.Commit) {
		return false
	}
	return e.Unit.IsGuest() || u.Digest() == c.from.Mission.Unit(e.Unit).Digest() && c.from.State.Unit(e.Unit).Latest.Steer == nil
}

func (c *carrier) keptChange(i int) event.Change {
	change := c.from.State.Line.ChangeAt(i)
	change.Serial = 1
	change.Epoch = 0
	change.Reused = true
	change.Cached = false
	change.Clean = false
	return change
}

// leavesSameFiles reports whether an entry's unit is expected to make the same change.
func (c *carrier) leavesSameFiles(e event.Entry) bool {
	u := c.to.Mission.Unit(e.Unit)
	if u == nil || u.IsMilestone() {
		return e.Empty()
	}
	if e.Unit.IsGuest() {
		return true
	}
	work := c.past(u).Work
	return work.Intact && work.Snapshot == e.Commit
}

func same[T any](a, b T) bool { return bytes.Equal(spec.Marshal(a), spec.Marshal(b)) }
