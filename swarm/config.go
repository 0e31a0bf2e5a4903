package swarm

import (
	"context"

	"github.com/muster/muster/ledger"
)

// Config says how to run a spec. Only Executor is required.
type Config struct {
	Executor Executor
	// Ledger keeps the run. If nil, the run is in memory and cannot be resumed.
	Ledger ledger.Store
	// Parallel bounds the tasks that run at once. The default is the number of
	// CPUs, and at least 4.
	Parallel int
	// Workers, if positive, bounds the tasks of [KindWorker] among those. The other
	// kinds then go first, so workers wait once those have fallen far enough behind.
	Workers int
	// Run names the run in the ledger. The default is the spec's ID, or else
	// "swarm". Specs with distinct IDs and task IDs may take turns in one run,
	// and records of other types are ignored.
	Run string
	// Lease is the run's lease in Ledger, if the caller already holds it. All
	// appends go through it, and it is not released.
	Lease ledger.Lease
	// Wait makes the run wait for decisions instead of ending as parked.
	// Decisions that are made while it is live take effect either way.
	Wait bool
	// KeepFailed leaves failed the tasks that ran out of attempts in an earlier
	// Run, as suits a resume after a kill. Without it they get fresh attempts.
	KeepFailed bool
	// Ungated, if set, is asked when a gated task becomes ready, and must not block.
	// True starts the task with no approval, as suits one that only has earlier work
	// to take over. If it finds that it has more to do, it must return a [Hold].
	Ungated func(task string) bool
	// Checkpoint, if set, is called beside running tasks, never twice at once:
	//
	//   - When gated tasks become ready, with all that wait. Its result goes in
	//     their park records, and comes back as [Approval.Checkpoint].
	//   - With no tasks, whenever the run goes idle: before it ends or waits,
	//     also on a resume with nothing to do.
	//
	// If it returns redos, they are applied and the run goes on. Any other
	// error cancels the running tasks and ends the run.
	Checkpoint func(ctx context.Context, wave []Task) (string, error)
}
