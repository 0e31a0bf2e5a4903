package engine

import (
	"slices"
	"sync"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// unstarted are the units of a mission that have yet to take a commit to start
// from. Once there are none, only a repair builds on the tip before the full check.
type unstarted struct {
	mu    sync.Mutex
	units map[ids.Unit]bool
}

func newUnstarted(e *Engine, m *spec.Mission) *unstarted {
	s := &unstarted{units: map[ids.Unit]bool{}}
	for _, u := range m.Units {
		if _, landed := e.queue.Entry(u.ID); !landed && !u.IsMilestone() {
			s.units[u.ID] = true
		}
	}
	return s
}

func (s *unstarted) remove(unit ids.Unit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.units, unit)
}

func (s *unstarted) none() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.units) == 0
}

// isLastToLand reports whether the change's snapshot would be the mission's last commit.
func (x *execution) isLastToLand(u *spec.Unit, change event.Change) bool {
	queue := x.engine.queue
	if change.From != queue.Line().Tip() || !x.unstarted.none() {
		return false
	}
	return !slices.ContainsFunc(x.mission.Units, func(other *spec.Unit) bool {
		_, landed := queue.Entry(other.ID)
		return !landed && other != u && !other.IsMilestone()
	})
}
