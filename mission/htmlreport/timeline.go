package htmlreport

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/swarm"
)

type timeline struct {
	Rows    []row
	Ticks   []tick
	Resumes []float64
	// Path is the start of the critical path, and Length all of its units.
	Path   []*unit
	Length int
}

type row struct {
	*unit
	Bars []bar
}

// bar is a span, placed in percent of the run.
type bar struct {
	Kind        swarm.Kind
	Failed      bool
	Left, Width float64
	Took        time.Duration
}

type tick struct {
	At   time.Duration
	Left float64
}

// markCritical finds the chain of units that the run waited for. It ends at
// the unit that ended last, and each unit's link is the need that ended last,
// or for one with no needs, the end of the mission before.
func markCritical(all []*unit) (path []*unit) {
	later := func(a, b *unit) *unit {
		if len(b.spans) > 0 && (a == nil || b.end >= a.end) {
			return b
		}
		return a
	}
	var before, last *unit
	for i, u := range all {
		if i > 0 && u.Mission != all[i-1].Mission {
			before = last
		}
		for _, need := range u.needs {
			u.after = later(u.after, need)
		}
		u.after = cmp.Or(u.after, before)
		last = later(last, u)
	}
	for u := last; u != nil; u = u.after {
		u.Critical = true
		path = append(path, u)
	}
	slices.Reverse(path)
	return path
}

func newTimeline(units, path []*unit, h *history) timeline {
	t := timeline{Path: path[:min(len(path), maxListed)], Length: len(path)}
	place := func(d time.Duration) float64 { return percent(float64(d), float64(h.now)) }
	for _, u := range units {
		r := row{unit: u}
		for _, s := range u.spans {
			b := bar{s.kind, s.failed, place(s.from), place(s.to - s.from), s.to - s.from}
			if u.Milestone {
				b.Kind = swarm.KindProof
			}
			r.Bars = append(r.Bars, b)
		}
		if len(r.Bars) > 0 {
			t.Rows = append(t.Rows, r)
		}
	}
	slices.SortStableFunc(t.Rows, func(a, b row) int { return cmp.Compare(a.spans[0].from, b.spans[0].from) })
	for i := range 4 {
		t.Ticks = append(t.Ticks, tick{h.now * time.Duration(i) / 4, float64(25 * i)})
	}
	for _, at := range h.resumes {
		t.Resumes = append(t.Resumes, place(at))
	}
	return t
}
