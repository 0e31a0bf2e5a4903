package engine

import (
	"context"
	"sync"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// Rerun runs again, cleanly, what a full check recorded as holding on a commit,
// and says how many different proofs that is, and which both failed and passed. It records nothing.
func Rerun(ctx context.Context, site Site, missions spec.Missions, passed []event.Obligation, commit ids.Commit) (proofs int, flaky []string, err error) {
	var runs []land.Run
	seen := map[event.Proof]bool{}
	for _, o := range passed {
		if o.RanOn != "" {
			continue
		}
		m := missions.Mission(o.Mission)
		for _, command := range o.Commands {
			run := land.Run{Proof: m.Guard(command)}
			if o.Unit != "" {
				run.Owner = m.ID.Unit(o.Unit)
				run.Proof = m.Unit(run.Owner).Proof(command)
			}
			if !seen[run.Proof] {
				seen[run.Proof] = true
				runs = append(runs, run)
			}
		}
	}
	var mu sync.Mutex
	_, queue := unrecorded(site, missions, commit, func(command string) {
		mu.Lock()
		defer mu.Unlock()
		flaky = spec.Union(flaky, []string{command})
	})
	failure, err := queue.FirstFailure(ctx, runs, commit)
	if failure != nil {
		err = fault.Errorf(fault.Code, "the delivered commit fails %w", failure)
	}
	return len(runs), flaky, err
}
