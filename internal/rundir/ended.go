package rundir

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/ledger"
)

// How many of the runs that ended last keep their logs, and how much of them.
const (
	KeptRuns     = 200
	KeptLogBytes = 1 << 30
)

// ended lists runs, oldest first. It spares housekeeping a look at every run.
// It is not synced: if it is lost, the runs on it wait for gc.
type ended struct {
	Version int        `json:"version"`
	Runs    []endedRun `json:"runs"`
}

type endedRun struct {
	Run      string `json:"run"`
	LogBytes int64  `json:"log_bytes"`
}

const endedVersion = 1

// Ended notes that a run has ended, and returns the earlier runs that this
// pushes past [KeptRuns] or [KeptLogBytes]. Each is returned once, to one caller.
func (s State) Ended(ctx context.Context, run string) (old []string, err error) {
	logs, err := s.Run(run).Logs()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(string(s), "ended.json")
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()

	var list ended
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &list) != nil || list.Version != endedVersion {
		list = ended{Version: endedVersion}
	}
	last := endedRun{Run: run}
	for _, log := range logs {
		last.LogBytes += log.Size
	}
	list.Runs = append(slices.DeleteFunc(list.Runs, func(r endedRun) bool { return r.Run == run || ledger.CheckName(r.Run) != nil }), last)
	var total int64
	for _, r := range list.Runs {
		total += r.LogBytes
	}
	for len(list.Runs) > KeptRuns || total > KeptLogBytes && len(list.Runs) > 1 {
		old = append(old, list.Runs[0].Run)
		total -= list.Runs[0].LogBytes
		list.Runs = list.Runs[1:]
	}
	data, err := json.Marshal(list)
	if err != nil {
		return nil, err
	}
	return old, replace(path, data, 0o600)
}
