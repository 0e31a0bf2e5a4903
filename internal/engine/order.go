package engine

import (
	"slices"
	"sync"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm"
)

// order spares an agent work that only the order of landing would cause. After an
// amendment or a retry, the kept changes are all tried at once. One may rest on
// another that the plan does not say it needs. So one that conflicts or fails
// while it is early waits for those that it once came after, and is tried again.
type order struct {
	engine  *Engine
	mission *spec.Mission

	mu sync.Mutex
	// replaying says that the changes which an amendment kept have not all had their first try.
	replaying bool
	// ranked is the earlier order as of epoch, with each unit after its needs of today.
	// The first landed of them are on the line, or given up.
	epoch  int
	ranked []ids.Unit
	rank   map[ids.Unit]int
	landed int
}

func newOrder(e *Engine, m *spec.Mission) *order {
	o := &order{engine: e, mission: m, epoch: -1}
	o.replaying = e.cfg.Run.Amends != nil && slices.ContainsFunc(m.Units, func(u *spec.Unit) bool {
		_, landed := e.queue.Entry(u.ID)
		return !landed && e.stateOf(u).Latest.Intact
	})
	return o
}

// holdsNewWork reports whether new work must wait for the kept changes to have their
// first try, so that it builds on them rather than gets in their way.
func (o *order) holdsNewWork(a swarm.Attempt) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.replaying = o.replaying && !a.Waited
	return o.replaying
}

// isEarly reports whether a unit that came before u is not on the line, and worth waiting for.
func (o *order) isEarly(u *spec.Unit) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	queue := o.engine.queue
	if epoch := queue.Line().Epoch(); epoch != o.epoch {
		o.epoch = epoch
		o.ranked = nil
		o.rank = map[ids.Unit]int{}
		o.landed = 0
		for _, id := range journal.View(o.engine.cfg.Journal, func(s *journal.State) []ids.Unit { return s.Order }) {
			o.add(o.mission.Unit(id))
		}
	}
	for o.landed < len(o.ranked) {
		id := o.ranked[o.landed]
		if _, landed := queue.Entry(id); !landed && !o.isGivenUp(o.mission.Unit(id)) {
			break
		}
		o.landed++
	}
	rank, ranked := o.rank[u.ID]
	if !ranked {
		rank = len(o.ranked)
	}
	return o.landed < rank
}

// isGivenUp reports whether a unit cannot land without a person. One that the branch
// has is waited for all the same, as nothing is delivered until it is back.
func (o *order) isGivenUp(u *spec.Unit) bool {
	if o.engine.stateOf(u).OnBranch != "" {
		return false
	}
	stuck := journal.View(o.engine.cfg.Journal, func(s *journal.State) map[ids.Unit]bool {
		stuck := map[ids.Unit]bool{}
		for _, state := range s.Units {
			if state.Status == event.StatusFailed || state.Status == event.StatusRejected {
				stuck[state.ID] = true
			}
		}
		return stuck
	})
	return stuck[u.ID] || u.BuiltOn(stuck)
}

// add ranks a unit after its needs, so that no two can wait for each other.
func (o *order) add(u *spec.Unit) {
	if u == nil || u.ID.IsGuest() {
		return
	}
	if _, ranked := o.rank[u.ID]; ranked {
		return
	}
	for _, need := range u.Needs {
		o.add(need)
	}
	o.rank[u.ID] = len(o.ranked)
	o.ranked = append(o.ranked, u.ID)
}
