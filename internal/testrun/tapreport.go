package testrun

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/swarm/job/tests"
)

// A tapPoint is an "ok" or a "not ok" of TAP: an assertion, or the verdict on a subtest.
type tapPoint struct {
	name   string
	status tests.Status
	// details are its YAML block, or why it was skipped.
	details   string
	isSubtest bool
	points    []*tapPoint
}

const (
	// tapIndent is what each level of subtests adds.
	tapIndent = "    "
	// maxTAPDepth bounds the levels that are read.
	maxTAPDepth = 50
)

var (
	tapPointLine = regexp.MustCompile(`^(not )?ok\b(?: \d+)?(?: -)? ?((?:\\.|[^\\])*?\\?)(?: ?# (?i:(skip|todo)\S* ?(.*?)|time=\S+))?( \{)?$`)
	tapEscapes   = strings.NewReplacer(`\#`, "#", `\\`, `\`)
)

// readTAP reads the report on one file that tap ran: its name, what it printed,
// and its exit status. Its tests are the subtests, and the assertions outside them.
func (c *Collector) readTAP(report string) []tests.Test {
	name, report, _ := strings.Cut(report, "\n")
	file := c.relative(name)
	var run []tests.Test
	var add func(p *tapPoint, prefix string)
	add = func(p *tapPoint, prefix string) {
		run = append(run, tests.Test{Runner: tap, Place: file, Path: file, Name: prefix + p.name, Status: p.verdict(), Output: p.output()})
		for _, inner := range p.points {
			if inner.isSubtest || inner.status == tests.Skipped {
				add(inner, prefix+p.name+" > ")
			}
		}
	}
	for _, p := range readTAPPoints(strings.Split(report, "\n"), 0) {
		add(p, "")
	}
	failed := slices.ContainsFunc(run, func(t tests.Test) bool { return t.Status == tests.Failed })
	if !failed && !strings.Contains(report, "\n\x16exit 0\n") {
		run = append(run, tests.Test{Runner: tap, Place: file, Path: file, Status: broken})
	}
	return run
}

// readTAPPoints reads one level. A subtest's lines are indented, and come before
// its point, or after it if that ends in a brace.
func readTAPPoints(lines []string, depth int) (points []*tapPoint) {
	var inner []string
	announced := false
	for i := 0; i < len(lines) && depth < maxTAPDepth; i++ {
		line := lines[i]
		rest, isInner := strings.CutPrefix(line, tapIndent)
		m := tapPointLine.FindStringSubmatch(line)
		switch {
		case isInner:
			inner = append(inner, rest)
		case strings.HasPrefix(line, "# Subtest"):
			inner = nil
			announced = true
		case line == "}" && len(points) > 0:
			last := points[len(points)-1]
			last.isSubtest = true
			last.points = readTAPPoints(inner, depth+1)
			inner = nil
		case line == "  ---" && len(points) > 0:
			length := slices.Index(lines[i:], "  ...")
			if length < 0 {
				return points
			}
			last := points[len(points)-1]
			if last.status == tests.Failed {
				last.details = strings.Join(lines[i+1:i+length], "\n")
			}
			i += length
		case m != nil:
			p := &tapPoint{name: tapEscapes.Replace(m[2]), status: tests.Passed, points: readTAPPoints(inner, depth+1)}
			p.isSubtest = announced || len(p.points) > 0
			if m[3] != "" {
				p.status = tests.Skipped
				p.details = m[4]
			} else if m[1] != "" {
				p.status = tests.Failed
			}
			points = append(points, p)
			inner = nil
			announced = false
		}
	}
	return points
}

// verdict takes a subtest for skipped if all that it has was.
func (p *tapPoint) verdict() tests.Status {
	ran := slices.ContainsFunc(p.points, func(inner *tapPoint) bool { return inner.verdict() != tests.Skipped })
	if p.status == tests.Passed && len(p.points) > 0 && !ran {
		return tests.Skipped
	}
	return p.status
}

// output returns what its own assertions say against it, or else its details.
func (p *tapPoint) output() string {
	var failures []string
	for _, inner := range p.points {
		if inner.status == tests.Failed && !inner.isSubtest {
			failures = append(failures, inner.name+"\n"+inner.details)
		}
	}
	return cmp.Or(strings.Join(failures, "\n"), p.details)
}
