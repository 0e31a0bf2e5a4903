package termview

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/words"
)

// maxTaken bounds each list of a snapshot's files in a confirmation.
const maxTaken = 200

// Snapshot prints the uncommitted changes that a run starts from, if it does.
func (s Screen) Snapshot(p mission.Preview, full bool) {
	if p.Snapshot == nil {
		return
	}
	s.field("taken", "your uncommitted changes, as the branch's first commit, on "+words.Short(p.Snapshot.Of))
	list := func(label string, paths []string) {
		shown := paths
		if !full {
			shown = paths[:min(len(paths), maxTaken)]
		}
		var lines []string
		for _, path := range shown {
			lines = append(lines, pathName(path))
		}
		if more := len(paths) - len(shown); more > 0 {
			lines = append(lines, fmt.Sprintf("and %d more; --dry-run lists them all", more))
		}
		s.field(label, strings.Join(lines, "\n"))
	}
	list("changed", p.Snapshot.Changed)
	list("untracked", p.Snapshot.Untracked)
}

// pathName quotes a path that could otherwise be taken for another, or for two.
func pathName(path string) string {
	quoted := strconv.Quote(path)
	if quoted == `"`+strings.TrimSpace(path)+`"` {
		return path
	}
	return quoted
}
