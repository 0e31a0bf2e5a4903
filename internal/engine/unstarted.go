package engine

import (
	"slices"
	"sync"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
)

// unstarted are the units of a mission that have yet to take a commit to start from.
type unstarted struct {
	mu    sync.Mutex
	units map[*spec.Unit]bool
	// prompts counts those that an agent will do.
	prompts int
}

func newUnstarted(e *Engine, m *spec.Mission) *unstarted {
	s := &unstarted{units: map[*spec.Unit]bool{}}
	for _, u := range m.Units {
		if _, landed := e.queue.Entry(u.ID); landed || u.IsMilestone() {
			continue
		}
		s.units[u] = true
		if u.IsPrompt() {
			s.prompts++
		}
	}
	return s
}

func (s *unstarted) remove(u *spec.Unit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.units[u] && u.IsPrompt() {
		s.prompts--
	}
	delete(s.units, u)
}

func (s *unstarted) count() (units, prompts int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.units), s.prompts
}

// isLastToLand reports whether the change's snapshot would be the mission's last commit.
func (x *execution) isLastToLand(u *spec.Unit, change event.Change) bool {
	queue := x.engine.queue
	if waiting, _ := x.unstarted.count(); waiting > 0 || change.From != queue.Line().Tip() {
		return false
	}
	return !slices.ContainsFunc(x.mission.Units, func(other *spec.Unit) bool {
		_, landed := queue.Entry(other.ID)
		return !landed && other != u && !other.IsMilestone()
	})
}
