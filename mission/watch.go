package mission

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// watchInterval is how often a session looks for a request to stop, and for new parks.
const watchInterval = 200 * time.Millisecond

// watcher does what a live run owes to the world beside its work.
type watcher struct {
	session *session
	// parks is how many times tasks had parked when it last looked, and told has
	// the digest of each park that it has dealt with.
	parks int
	told  map[string]bool
}

// watch starts a watcher, which calls stop when an amendment asks for the run. The
// function that it returns ends it, after a last look.
func (s *session) watch(ctx context.Context, stop func()) (end func()) {
	w := &watcher{session: s, told: map[string]bool{}}
	quit := make(chan struct{})
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer w.notifyParks(ctx)
		ticker := time.NewTicker(watchInterval)
		defer ticker.Stop()
		for {
			select {
			case <-quit:
				return
			case <-ticker.C:
			}
			if w.mustStop(ctx) {
				stop()
			}
			w.notifyParks(ctx)
		}
	}()
	return func() {
		close(quit)
		<-done
	}
}

// mustStop reports whether this session has been asked to. An effect in flight is
// left to finish, since one that is stopped may have half happened.
func (w *watcher) mustStop(ctx context.Context) bool {
	s := w.session
	if !s.stored() {
		return false
	}
	// One that cannot be read now is read again.
	stops, _ := journal.ReadAll[journal.Stop](ctx, s.cfg.Ledger, s.id, journal.StopsLog)
	return len(stops) > 0 && journal.View(s.journal, func(state *journal.State) bool {
		return state.Ended.Status == Running && slices.Contains(stops, journal.Stop{Opening: state.Openings}) && effectInFlight(state) == nil
	})
}

func effectInFlight(s *journal.State) *journal.Unit {
	for _, u := range s.Units {
		if u.Working.Effect != "" && u.Step != "" && u.Step != journal.Landed {
			return u
		}
	}
	return nil
}

// notifyParks tells [Config.NotifyParked] of the parks that it has not heard of.
func (w *watcher) notifyParks(ctx context.Context) {
	s := w.session
	if s.cfg.NotifyParked == nil || !s.stored() || ctx.Err() != nil {
		return
	}
	parks := journal.View(s.journal, func(state *journal.State) int { return state.Parks })
	if parks == w.parks {
		return
	}
	report := s.report()
	if addParked(ctx, s.cfg.Ledger, &report) != nil {
		return
	}
	w.parks = parks
	for _, p := range report.Parked {
		told := event.Notified{Unit: ids.Task(p.Task).Unit(), Park: p.Digest}
		earlier := journal.View(s.journal, func(state *journal.State) []event.Notified { return state.Unit(told.Unit).Notified })
		if p.Approved || w.told[p.Digest] || slices.Contains(earlier, told) {
			continue
		}
		w.told[p.Digest] = true
		var record event.Payload = told
		if err := w.notify(ctx, p); err != nil {
			record = event.Warning{Message: fmt.Sprintf("nobody was notified that %s waits: %v", p.Unit, err)}
		}
		if err := s.journal.Record(ctx, record); err != nil {
			s.warn(err)
		}
	}
}

func (w *watcher) notify(ctx context.Context, p ParkedUnit) (err error) {
	defer fault.Recover(&err, "NotifyParked")
	return w.session.cfg.NotifyParked(ctx, w.session.id, p)
}
