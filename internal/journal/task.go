package journal

import (
	"strings"

	"github.com/muster/muster/swarm"
)

// SplitTask returns the unit that a task belongs to, as "mission/id", and what
// the task does for it. A milestone's one task looks like a worker.
func SplitTask(task string) (unit string, kind swarm.Kind) {
	if strings.Count(task, "/") < 2 {
		return task, swarm.KindWorker
	}
	if unit, ok := strings.CutSuffix(task, "/land"); ok {
		return unit, swarm.KindLand
	}
	return task[:strings.LastIndexByte(task, '/')], swarm.KindProof
}
