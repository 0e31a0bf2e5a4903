package land

import (
	"cmp"
	"iter"
	"slices"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// due is a proof that must pass at the top of a span.
type due struct {
	proof event.Proof
	// owner is the first unit that brought it; a guard has none.
	owner ids.Unit
	// since is how many of the span's entries there are when it starts to
	// apply; 0 if it applies to the span's base.
	since int
}

// dueList holds each proof once, under its first owner.
type dueList struct {
	list []due
	seen map[event.Proof]bool
}

func (l *dueList) add(d due) {
	if l.seen == nil {
		l.seen = map[event.Proof]bool{}
	}
	if !l.seen[d.proof] {
		l.seen[d.proof] = true
		l.list = append(l.list, d)
	}
}

func (l *dueList) addGuards(missions spec.Missions) {
	for _, m := range missions {
		for _, command := range m.Guards {
			l.add(due{proof: m.Guard(command)})
		}
	}
}

// addProofs adds a unit's proofs, as applying once a span has since entries.
func (l *dueList) addProofs(u *spec.Unit, since int) {
	for _, command := range u.Proofs {
		l.add(due{u.Proof(command), u.ID, since})
	}
}

// addEntries adds the proofs that the entries bring and that wanted accepts.
// They are meant for a span that starts after the first skip of the entries.
func (l *dueList) addEntries(missions spec.Missions, entries []event.Entry, skip int, wanted func(ids.Unit) bool) {
	for i, u := range binding(missions, entries) {
		if !ranOnce(u, entries[i].Change) && wanted(u.ID) {
			l.addProofs(u, max(0, i+1-skip))
		}
	}
}

// addSetup adds the rule that the setup of the mission under way rewrites no
// tracked file that it left alone at the last full check.
func (l *dueList) addSetup(missions spec.Missions) {
	if m := missions[len(missions)-1]; len(m.Setup.Commands) > 0 {
		l.add(due{proof: m.Guard("")})
	}
}

// underBaseJudges returns the guards, and the proofs of the prompt units of the
// mission under way, as they are to run with the base's judges. It is empty
// unless an agent's change is among the entries.
func underBaseJudges(missions spec.Missions, line Line) []due {
	current := missions[len(missions)-1]
	byAgent := func(id ids.Unit) bool { return id.Mission() == current.ID && current.Unit(id).IsPrompt() }
	if !slices.ContainsFunc(line.Entries, func(e event.Entry) bool { return byAgent(e.Unit) && !e.Empty() }) {
		return nil
	}
	var all dueList
	all.addGuards(missions)
	all.addEntries(missions, line.Entries, line.Floor, byAgent)
	for i := range all.list {
		all.list[i].proof.BaseJudges = true
	}
	return all.list
}

func everyUnit(ids.Unit) bool { return true }

// ranOnce reports whether the unit's proofs speak of the world and not of a
// tree, so that no later commit can vouch for them or break them.
func ranOnce(u *spec.Unit, c event.Change) bool { return u.IsEffect() && c.Empty() }

// binding yields the units whose proofs must hold after the entries, each with
// its place among them.
func binding(missions spec.Missions, entries []event.Entry) iter.Seq2[int, *spec.Unit] {
	superseded := map[ids.Unit]bool{}
	for _, e := range entries {
		for _, id := range missions.Unit(e.Unit).Supersedes {
			superseded[id] = true
		}
	}
	return func(yield func(int, *spec.Unit) bool) {
		for i, e := range entries {
			if !superseded[e.Unit] && !yield(i, missions.Unit(e.Unit)) {
				return
			}
		}
	}
}

// Binding returns the units whose proofs must keep holding on the tip.
func (q *Queue) Binding() map[ids.Unit]bool {
	entries := q.Line().Entries
	units := map[ids.Unit]bool{}
	for i, u := range binding(q.cfg.Missions(), entries) {
		units[u.ID] = !ranOnce(u, entries[i].Change)
	}
	return units
}

// obligations returns what a full check of the entries stands for: the same
// guards and proofs that a [dueList] gets, but under every owner, and in
// the order of the plan.
func obligations(missions spec.Missions, entries []event.Entry) []event.Obligation {
	list := []event.Obligation{}
	for _, m := range missions {
		if len(m.Guards) > 0 {
			list = append(list, event.Obligation{Mission: m.ID, Commands: m.Guards})
		}
	}
	landed := make(map[ids.Unit]event.Change, len(entries))
	for i, u := range binding(missions, entries) {
		landed[u.ID] = entries[i].Change
	}
	for _, m := range missions {
		for _, u := range m.Units {
			change, ok := landed[u.ID]
			if !ok || len(u.Proofs) == 0 {
				continue
			}
			o := event.Obligation{Mission: m.ID, Unit: u.ID.Name(), Commands: u.Proofs}
			if ranOnce(u, change) {
				o.RanOn = cmp.Or(change.RanOn, change.Snapshot)
			}
			list = append(list, o)
		}
	}
	return list
}
