package reliability

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// phase is what a process was doing, by the last record that it wrote.
type phase string

const (
	storing   phase = "storing the spec"
	voting    phase = "council"
	working   phase = "work"
	proving   phase = "proof"
	landing   phase = "landing"
	pushing   phase = "push"
	parking   phase = "parking"
	proposing phase = "propose"
	shipping  phase = "approved command"
	steering  phase = "applying an answer or a retry"
	closing   phase = "between a run and its successor"
	resuming  phase = "resuming"
	ending    phase = "ending"
)

// watcher follows the events of every run in a state dir. It is woken by the
// kernel, since some phases last less than a millisecond.
type watcher struct {
	dir     string
	fd      int
	notices *os.File
	read    map[string]int // bytes of each run's events

	phase           phase
	stored, shipped bool
}

func newWatcher(t *testing.T, stateDir string) *watcher {
	w := &watcher{dir: filepath.Join(stateDir, "runs"), read: map[string]int{}}
	require.NoError(t, os.MkdirAll(w.dir, 0o700))
	var err error
	w.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	require.NoError(t, err)
	w.notices = os.NewFile(uintptr(w.fd), "inotify")
	t.Cleanup(func() { _ = w.notices.Close() })
	_, err = unix.InotifyAddWatch(w.fd, w.dir, unix.IN_CREATE)
	require.NoError(t, err)
	return w
}

// catchUp returns the phase of each step that was taken since the last call.
func (w *watcher) catchUp(t *testing.T) (steps []phase) {
	runs, err := os.ReadDir(w.dir)
	require.NoError(t, err)
	for _, run := range runs {
		dir := filepath.Join(w.dir, run.Name())
		from, known := w.read[dir]
		if !known {
			_, err := unix.InotifyAddWatch(w.fd, dir, unix.IN_MODIFY)
			require.NoError(t, err)
			if !w.stored {
				w.phase = storing
			}
			steps = append(steps, w.phase)
		}
		data, _ := os.ReadFile(filepath.Join(dir, "events.jsonl")) // it may not be there yet
		data = data[:bytes.LastIndexByte(data, '\n')+1]
		w.read[dir] = len(data)
		for line := range bytes.Lines(data[from:]) {
			var record struct {
				Type string
				Data recordData
			}
			require.NoError(t, json.Unmarshal(line, &record))
			w.apply(record.Type, record.Data)
			steps = append(steps, w.phase)
		}
	}
	return steps
}

// recordData is what a phase depends on, of any record.
type recordData struct {
	Task, Unit string
	Steering   uint64
	Amended    bool
}

func (w *watcher) apply(eventType string, data recordData) {
	task := data.Task
	if w.phase == proposing { // what it writes is a copy
		return
	}
	// The starts are written with the redo, and the move takes a retried unit off the line.
	if w.phase == steering && (eventType == tasklog.Started || eventType == (event.Moved{}).Type()) {
		return
	}
	switch eventType {
	case (event.Created{}).Type():
		w.phase = storing
		w.stored = false
	case (event.Opened{}).Type():
		if w.phase = storing; w.stored {
			w.phase = resuming
		}
	case (event.MissionStored{}).Type():
		w.phase, w.stored = voting, true
	case (event.Reserved{}).Type():
		if w.phase = working; task == "council" || strings.HasSuffix(task, "/land") {
			w.phase = voting
		}
	case (event.Ruling{}).Type():
		if w.phase = landing; data.Unit == "" {
			w.phase = proving // the baseline
		}
	case tasklog.Started:
		w.phase = map[ids.Step]phase{ids.WorkStep: working, ids.ProofStep: proving, ids.LandStep: landing}[ids.Task(task).Step()]
		if task == shipTask {
			w.phase, w.shipped = shipping, true
		}
	case (event.Moved{}).Type():
		w.phase = landing
	case (event.Checked{}).Type():
		w.phase = pushing
	case (event.Delivered{}).Type():
		if w.phase = parking; w.shipped {
			w.phase = ending
		}
	case tasklog.Parked:
		w.phase = parking
	case tasklog.Redo:
		if data.Steering != 0 {
			w.phase = steering
		}
	case (event.Closed{}).Type():
		w.phase = proposing
		if data.Amended {
			w.phase = closing
		}
	case (event.Ended{}).Type():
		w.phase = ending
	}
}
