package engine

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// No simulation can hold a task back for long enough to show this every time.
func TestACancelledTaskLeavesTheNextAttemptsTrialAlone(t *testing.T) {
	u := &spec.Unit{ID: "mission-1/a"}
	for name, lateTask := range map[string]func(context.Context, *execution) error{
		"proof": func(ctx context.Context, x *execution) error {
			_, err := x.trialOf(ctx, u, event.Change{Serial: 1})
			return err
		},
		"land": func(ctx context.Context, x *execution) error { return x.trials.finish(ctx, u.ID) },
	} {
		t.Run(name, func(t *testing.T) {
			running, stop := context.WithCancel(t.Context())
			defer stop()
			next := &trial{serial: 2, rest: &future[struct{}]{}, stop: stop}
			x := &execution{trials: &trials{byUnit: map[ids.Unit]*trial{u.ID: next}}}
			cancelled, cancel := context.WithCancel(t.Context())
			cancel()

			require.ErrorIs(t, lateTask(cancelled, x), context.Canceled)
			require.NoError(t, running.Err())
			assert.Same(t, next, x.trials.byUnit[u.ID])
		})
	}
}
