package testrun

import (
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/swarm/job/tests"
)

var (
	cargoTarget   = regexp.MustCompile(`^ +(?:Running (?:unittests )?(\S+) \((.*)\)|Doc-tests \S+)$`)
	cargoStart    = regexp.MustCompile(`^running \d+ tests?$`)
	cargoResult   = regexp.MustCompile(`^test (\S+|\S+ - .*?\(line \d+\))(?: - should panic| - compile fail| - compile)? \.\.\. (.*)$`)
	cargoDoctest  = regexp.MustCompile(`^(\S+) - (.*?) ?\(line \d+\)$`)
	cargoOutput   = regexp.MustCompile(`^---- (.*) stdout ----$`)
	cargoSummary  = regexp.MustCompile(`^test result: \w+\. (\d+) passed; (\d+) failed;`)
	cargoNotBuilt = regexp.MustCompile("(?m)^error: (?:could not compile|failed to run custom build command for) `([^` ]+)")
	cargoError    = regexp.MustCompile(`(?m)^error(?:\[E\d+\])?: .*\n(?:.+\n)*`)
	cargoSources  = regexp.MustCompile(`(?m)^` + mark + `sources \S*?([^/\s]+)\.d: (\S+)`)
	cargoRoot     = regexp.MustCompile(`(?m)^` + mark + `workspace (.*)/Cargo\.toml$`)
)

// A cargoBinary is what one test binary printed.
type cargoBinary struct {
	// tests have the names that it gave them. One without a status has not ended.
	tests []tests.Test
	// ended says that no more of its output is to come, and summed that it got as
	// far as its summary.
	ended, summed bool
}

// readCargo reads what shim.sh kept of cargo test. Cargo names each binary on one
// stream and the binary prints on the other, so they are paired by their order.
func (c *Collector) readCargo(report string, checkout fs.FS) (run []tests.Test, ok bool) {
	report = escapes.ReplaceAllString(report, "")
	root := "."
	if m := cargoRoot.FindStringSubmatch(report); m != nil {
		root = c.relative(m[1])
	}
	sources := map[string]string{}
	for _, m := range cargoSources.FindAllStringSubmatch(report, -1) {
		sources[m[1]] = path.Join(root, m[2])
	}
	for _, m := range cargoNotBuilt.FindAllStringSubmatch(report, -1) {
		complaints := strings.Join(cargoError.FindAllString(report, 5), "\n")
		run = append(run, tests.Test{Runner: cargoTest, Place: m[1], Status: broken, Output: complaints})
	}

	ordered := strings.HasPrefix(report, mark+"ordered\n")
	targets, binaries := splitCargo(report, ordered)
	next := 0
	for _, b := range binaries {
		if len(b.tests) > 0 && cargoDoctest.MatchString(b.tests[0].Name) || next >= len(targets) {
			run = append(run, doctests(b, root, checkout)...)
			continue
		}
		source, known := sources[path.Base(targets[next][2])]
		if !known {
			source = targets[next][1]
		}
		next++
		run = append(run, unitTests(b, source, crateOf(checkout, source))...)
	}
	// A binary with its own harness prints no start, and so shifts those after it.
	return run, next == len(targets)
}

// splitCargo returns the lines that name a binary, but not those for doctests, and
// what each binary printed. If the two streams are in order, a binary with its own
// harness is left out.
func splitCargo(report string, ordered bool) (targets [][]string, binaries []*cargoBinary) {
	current := &cargoBinary{ended: true}
	started := true
	var printing *tests.Test
	for line := range strings.Lines(report) {
		line = strings.TrimRight(line, "\r\n")
		if m := cargoTarget.FindStringSubmatch(line); m != nil && (current.ended || printing == nil) {
			if ordered && !started {
				targets = targets[:len(targets)-1]
			}
			started = m[1] == ""
			if m[1] != "" {
				targets = append(targets, m)
			}
			current.ended = current.ended || ordered
			continue
		}
		switch {
		case cargoStart.MatchString(line) && (current.ended || printing == nil):
			current = &cargoBinary{}
			binaries = append(binaries, current)
			started = true
			printing = nil
		case current.ended:
		case cargoSummary.MatchString(line):
			current.end(cargoSummary.FindStringSubmatch(line)[2] == "0")
		case cargoOutput.MatchString(line):
			printing = current.named(cargoOutput.FindStringSubmatch(line)[1])
		case printing == nil:
			current.add(line)
		case line == "failures:" || line == "successes:":
			printing = &tests.Test{}
		case len(printing.Output) < maxOutput && !strings.HasPrefix(line, "note: run with `RUST_BACKTRACE"):
			printing.Output += line + "\n"
		}
	}
	if ordered && !started {
		targets = targets[:len(targets)-1]
	}
	return targets, binaries
}

// add reads a line that may hold a result. What a test prints past the capture
// of its output can come between its name and its result.
func (b *cargoBinary) add(line string) {
	result := line
	if m := cargoResult.FindStringSubmatch(line); m != nil {
		b.tests = append(b.tests, tests.Test{Runner: cargoTest, Name: m[1]})
		result = m[2]
	}
	if len(b.tests) == 0 || b.tests[len(b.tests)-1].Status != "" {
		return
	}
	last := &b.tests[len(b.tests)-1]
	switch word, reason, _ := strings.Cut(result, ", "); word {
	case "ok":
		last.Status = tests.Passed
	case "FAILED":
		last.Status = tests.Failed
	case "ignored":
		last.Status = tests.Skipped
		last.Output = reason
	}
}

func (b *cargoBinary) named(name string) *tests.Test {
	for i := range b.tests {
		if b.tests[i].Name == name {
			return &b.tests[i]
		}
	}
	return &tests.Test{}
}

// end settles the tests whose results were lost in what they printed.
func (b *cargoBinary) end(allPassed bool) {
	b.ended = true
	b.summed = true
	for i := range b.tests {
		if t := &b.tests[i]; t.Status == "" && allPassed {
			t.Status = tests.Passed
		}
	}
}

func unitTests(b *cargoBinary, source, crate string) (run []tests.Test) {
	for _, t := range b.tests {
		t.ID = t.Name
		t.Path = crate
		t.Place = source
		if at := strings.LastIndex(t.ID, "::"); at >= 0 {
			t.Place += "::" + t.ID[:at]
			t.Name = t.ID[at+2:]
		}
		if t.Status == "" {
			t.Status = tests.Failed
		}
		run = append(run, t)
	}
	if !b.summed {
		run = append(run, tests.Test{Runner: cargoTest, Place: source, Path: crate, Status: broken, Output: "The test binary ended before its tests did."})
	}
	return run
}

func doctests(b *cargoBinary, root string, checkout fs.FS) (run []tests.Test) {
	// They run in any order, and those of one item differ only in their lines.
	slices.SortStableFunc(b.tests, func(x, y tests.Test) int {
		return cmp.Or(cmp.Compare(len(x.Name), len(y.Name)), cmp.Compare(x.Name, y.Name))
	})
	for _, t := range b.tests {
		m := cargoDoctest.FindStringSubmatch(t.Name)
		if m == nil || t.Status == "" {
			continue
		}
		t.ID = t.Name
		t.Place = path.Join(root, m[1])
		t.Path = crateOf(checkout, t.Place)
		t.Name = strings.TrimSpace("doctest " + modulePath.ReplaceAllString(m[2], "$1"))
		run = append(run, t)
	}
	return run
}

// modulePath matches the modules before an item's name. A type stays, with its capital.
var modulePath = regexp.MustCompile(`^(?:[a-z_][a-z0-9_]*::)+(.)`)

// crateOf returns the folder of the crate that a source file belongs to.
func crateOf(checkout fs.FS, source string) string {
	dir := path.Dir(source)
	for ; dir != "." && dir != "/"; dir = path.Dir(dir) {
		if _, err := fs.Stat(checkout, dir+"/Cargo.toml"); err == nil {
			break
		}
	}
	return dir
}
