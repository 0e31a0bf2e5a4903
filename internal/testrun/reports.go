package testrun

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/swarm/job/tests"
)

// The runners, as [tests.Test] names them.
const (
	goTest    = "go test"
	pytest    = "pytest"
	jest      = "Jest"
	vitest    = "Vitest"
	nodeTest  = "node --test"
	mocha     = "Mocha"
	tape      = "tape"
	tap       = "tap"
	cargoTest = "cargo test"
	maven     = "Maven"
	gradle    = "Gradle"
)

// broken is the status of an entry for a place that did not build or load.
const broken tests.Status = "broken"

// maxReportBytes bounds what is read of all reports together.
const maxReportBytes = 256 << 20

// Collected is what the runners of one command reported.
type Collected struct {
	// runs has the tests of each start of a runner, under the runner's own names.
	runs [][]tests.Test
	// known says that a runner reported, even if it had no test.
	known bool
	// watchedGo says that a go test reported, and unwatchedGo that one could not.
	watchedGo, unwatchedGo bool
	// started names a runner that was started, and whose summary is not read.
	started string
	// absent says that a runner was given a package that does not exist.
	absent bool
	// selections are the calls that selected tests by name, and reports the rest, by name.
	selections []selection
	reports    map[string]report
	// Results is nil if no runner reported, or if they reported too much.
	Results *tests.Results
}

func (c *Collected) add(run []tests.Test) {
	c.known = true
	c.runs = append(c.runs, run)
}

// Collect reads the reports, once the command has ended with this output.
func (c *Collector) Collect(output string) Collected {
	all := Collected{reports: map[string]report{}}
	// The command could write in both folders, so no link is followed out of them.
	own, err := os.OpenRoot(c.Own.Path)
	if err != nil {
		return all
	}
	defer own.Close()
	checkout, err := os.OpenRoot(c.Checkout.Path)
	if err != nil {
		return all
	}
	defer checkout.Close()

	room := maxReportBytes
	for _, name := range reportsByAge(own.FS()) {
		data, ok := readFile(own.FS(), "reports/"+name)
		room -= len(data)
		if !ok || room < 0 {
			return Collected{}
		}
		kind, _, _ := strings.Cut(name, ".")
		earlier := len(all.runs)
		c.read(&all, kind, data, checkout.FS())
		all.reports[name] = reportOf(kind, data, all.runs[earlier:])
	}
	if c.earlierReports != nil {
		c.readJava(&all, checkout.FS(), output)
	}
	if all.known {
		all.Results = c.results(all.runs)
	}
	return all
}

func reportsByAge(own fs.FS) []string {
	entries, _ := fs.ReadDir(own, "reports") // a command that removed the folder has no reports
	var infos []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	slices.SortStableFunc(infos, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	names := make([]string, len(infos))
	for i, info := range infos {
		names[i] = info.Name()
	}
	return names
}

func (c *Collector) read(all *Collected, kind string, data []byte, checkout fs.FS) {
	var run []tests.Test
	switch kind {
	case "go":
		run = merged(c.readGoBinary(string(data), checkout))
	case "go-command":
		var absent bool
		run, absent = readGoCommand(string(data))
		all.absent = all.absent || absent
		all.watchedGo = true
	case "go-unwatched":
		all.unwatchedGo = true
		return
	case "selection":
		all.selections = append(all.selections, readSelection(data))
		return
	case "cargo":
		var ok bool
		run, ok = c.readCargo(string(data), checkout)
		if !ok {
			return
		}
	case "pytest":
		run = merged(c.readEntries(pytest, data))
	case "jest":
		run = c.readEntries(jest, data)
	case "vitest":
		run = c.readEntries(vitest, data)
	case "node":
		run = c.readEntries(nodeTest, data)
	case "mocha":
		run = c.readEntries(mocha, data)
		all.started = mocha
	case "tape-program":
		run = c.readEntries(tape, data)
		all.started = tape
	case "tape": // a script that only loads it may be no test
		run = c.readEntries(tape, data)
	case "tap":
		run = c.readTAP(string(data))
	default:
		return
	}
	all.add(run)
}

// readEntries reads the lines of JSON that the hooks for Python and Node write.
func (c *Collector) readEntries(runner string, data []byte) (run []tests.Test) {
	for line := range bytes.Lines(data) {
		var e struct {
			File, Group, Name, ID, Output string
			Status                        tests.Status
		}
		if json.Unmarshal(line, &e) != nil || rank(e.Status) < 0 {
			continue // the last line of a runner that was killed
		}
		file := c.relative(e.File)
		t := tests.Test{Runner: runner, Place: file, Path: file, Name: e.Name, ID: e.ID, Status: e.Status, Output: e.Output}
		if e.Group != "" {
			t.Place += "::" + e.Group
		}
		if t.Status == broken && runner == pytest {
			t.Name = ""
		}
		run = append(run, t)
	}
	return run
}

// relative returns a path that the command saw as one from the checkout's root.
func (c *Collector) relative(name string) string {
	name = path.Clean(name)
	if name == c.Checkout.Inside {
		return "."
	}
	return strings.TrimPrefix(name, c.Checkout.Inside+"/")
}

// maxFileBytes bounds what is read of one file.
const maxFileBytes = 64 << 20

// readFile reads a regular file. It follows no link in the last part of the
// name, since a command could point one anywhere.
func readFile(files fs.FS, name string) ([]byte, bool) {
	info, err := fs.Lstat(files, name)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return nil, false
	}
	data, err := fs.ReadFile(files, name)
	return data, err == nil
}
