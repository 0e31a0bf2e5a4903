package testrun

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell"
)

// nodeCounts is what node --test has said since its last summary.
type nodeCounts struct {
	// emptyFiles were counted as tests that passed, because no test ran in them.
	emptyFiles int
	// summary says that the counts have begun. They end with a duration.
	summary bool
}

var (
	scriptName = regexp.MustCompile(`\.[cm]?[jt]s$`)
	// nodeTestFile is a name under which node --test finds a file by itself.
	nodeTestFile = regexp.MustCompile(`^/|(^|/)test(/|[-.])|[-._](test|spec)\.\w+$`)
	asserts      = regexp.MustCompile(`\b(assert|expect|throw|process\.exit)`)
)

func (w *Watcher) nodePassed(m [][]byte) {
	if name := string(m[1]); scriptName.MatchString(name) && w.isNodeFile != nil && w.isNodeFile(name) {
		w.node.emptyFiles++
	}
}

func (w *Watcher) nodeCount(m [][]byte) {
	switch string(m[1]) {
	case "duration_ms":
		if w.node.summary {
			w.said("node --test", false)
		}
		w.node = nodeCounts{}
	case "pass":
		w.node.summary = true
		w.ran = w.ran || number(m[2]) > w.node.emptyFiles
	default:
		w.node.summary = true
		w.ran = w.ran || number(m[2]) > 0
	}
}

// isEmptyNodeFile reports whether a test that passed is only a file in which no
// test ran. A script that asserts without node:test is a test in itself.
func (r *Run) isEmptyNodeFile(name string) bool {
	if slices.ContainsFunc(r.calls, func(c shell.Call) bool { return slices.ContainsFunc(c.Args, filtersNodeTests) }) {
		return nodeTestFile.MatchString(name) || r.nodeSource(name) != nil
	}
	source := r.nodeSource(name)
	return source != nil && (strings.Contains(string(source), "node:test") || !asserts.Match(source) && !loads.Match(source))
}

// loads matches a script that brings in another, which may assert.
var loads = regexp.MustCompile(`\b(require|import)\b`)

func filtersNodeTests(arg string) bool {
	return strings.HasPrefix(arg, "--test-name-pattern") || strings.HasPrefix(arg, "--test-skip-pattern") || arg == "--test-only"
}

// nodeSource returns the file that node names, or nil. The name starts at the
// folder that node ran in, or at the root of a sandbox.
func (r *Run) nodeSource(name string) []byte {
	var places []string
	if path.IsAbs(name) {
		for rest := name; strings.Contains(rest, "/"); {
			_, rest, _ = strings.Cut(rest, "/")
			places = append(places, rest)
		}
	}
	for _, c := range r.calls {
		places = append(places, path.Join(c.Dir, name))
	}
	for _, place := range places {
		if data, ok := readFile(r.checkout, place); ok {
			return append([]byte{}, data...)
		}
	}
	return nil
}
