// Package rundir lays out the state directory, and writes the files in a run's
// folder that are for people: views of the ledger, and the tasks' logs.
package rundir

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/disk"
)

// State is the absolute path of a state directory.
type State string

// Create makes the directory. A new or empty one hides itself from git, as it
// may lie in a working tree.
func (s State) Create() error {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return fmt.Errorf("the state dir cannot be made, so name another: %w", err)
	}
	if entries, err := os.ReadDir(string(s)); err != nil || len(entries) > 0 {
		return err
	}
	return os.WriteFile(filepath.Join(string(s), ".gitignore"), []byte("/*\n"), 0o600)
}

// Runs holds one folder for each run or shared budget, and nothing else.
func (s State) Runs() string { return filepath.Join(string(s), "runs") }

// Workspaces holds git stores and checkouts.
func (s State) Workspaces() string { return filepath.Join(string(s), "workspaces") }

// Jobs holds the jobs' temporary files and build caches.
func (s State) Jobs() string { return filepath.Join(string(s), "jobs") }

// Patches holds the patches that are cached across runs.
func (s State) Patches() string { return filepath.Join(string(s), "patches") }

// Run returns the folder of a run, whose id must be a safe name.
func (s State) Run(id string) Run { return Run(filepath.Join(s.Runs(), id)) }

// Run is the absolute path of a run's folder.
type Run string

// WriteMeta writes meta.json.
func (r Run) WriteMeta(data json.RawMessage) error { return r.view("meta.json", data, 0o600) }

// WriteSpec writes a mission's spec, read-only.
func (r Run) WriteSpec(mission string, data json.RawMessage) error {
	return r.view(filepath.Join("specs", mission+".json"), data, 0o400)
}

// ReadSpec returns what WriteSpec wrote, if it is there.
func (r Run) ReadSpec(mission string) ([]byte, error) {
	return os.ReadFile(filepath.Join(string(r), "specs", mission+".json"))
}

// WriteAnswers writes the plan's cached answers.
func (r Run) WriteAnswers(data json.RawMessage) error {
	return r.view(filepath.Join("workflows", "wf-1", "cache.json"), data, 0o600)
}

// view writes indented JSON. It is not synced, since the ledger has the
// same, and a resume writes it again. Only the run's lease holder calls it.
func (r Run) view(name string, data json.RawMessage, mode fs.FileMode) error {
	var text bytes.Buffer
	if err := json.Indent(&text, data, "", "  "); err != nil {
		return err
	}
	text.WriteByte('\n')
	return replace(filepath.Join(string(r), name), text.Bytes(), mode)
}

// replace writes a file whole or not at all. Its caller must be the only writer.
func replace(path string, data []byte, mode fs.FileMode) error {
	return disk.Replace(path, path+".tmp", data, mode)
}
