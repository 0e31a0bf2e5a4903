package testrun

import (
	"cmp"
	"compress/flate"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/swarm/job/tests"
)

// The bounds on results, which travel with a job's.
const (
	maxName      = 500
	maxOutput    = 4 << 10
	maxReason    = 200
	maxAllOutput = 128 << 10
	// maxPacked is for the whole as compressed JSON, and maxPlain for it as it is.
	maxPacked = 1 << 20
	maxPlain  = 32 << 20
)

// rank orders statuses. A test that ran twice has the later of its two.
func rank(s tests.Status) int {
	return slices.Index([]tests.Status{tests.Skipped, tests.Passed, tests.Failed, broken}, s)
}

type testKey struct{ runner, place, name string }

// merged makes one test of those that have the same name and place.
func merged(run []tests.Test) (distinct []tests.Test) {
	index := map[testKey]int{}
	for _, t := range run {
		key := testKey{t.Runner, t.Place, t.Name}
		at, seen := index[key]
		if !seen {
			index[key] = len(distinct)
			distinct = append(distinct, t)
		} else if rank(t.Status) > rank(distinct[at].Status) {
			distinct[at] = t
		}
	}
	return distinct
}

// results gives tests names that the next run will give them too.
func (c *Collector) results(runs [][]tests.Test) *tests.Results {
	stable := c.stableNames()
	var all []tests.Test
	for _, run := range runs {
		count := map[testKey]int{}
		for _, t := range run {
			t.ID = c.text(cmp.Or(t.ID, t.Name))
			t.Place = c.text(t.Place)
			t.Path = c.text(t.Path)
			t.Name = shortened(stable(c.text(t.Name)), maxName)
			key := testKey{t.Runner, t.Place, t.Name}
			count[key]++
			if n := count[key]; n > 1 && t.Status != broken {
				t.Name += fmt.Sprintf(" #%d", n)
			}
			all = append(all, t)
		}
	}
	all = merged(all)
	slices.SortStableFunc(all, func(a, b tests.Test) int {
		return cmp.Or(cmp.Compare(a.Runner, b.Runner), cmp.Compare(a.Place, b.Place))
	})
	noteLookalikes(all)

	results := &tests.Results{}
	room := maxAllOutput
	for _, t := range all {
		if t.Status != tests.Failed || t.ID == t.Name {
			t.ID = ""
		}
		switch t.Status {
		case tests.Passed:
			t.Output = ""
		case tests.Skipped:
			t.Output = shortened(strings.TrimSpace(c.text(t.Output)), maxReason)
		default:
			t.Output = shortened(c.ownOutput(t.Output), min(room, maxOutput))
			room = max(0, room-len(t.Output))
		}
		if t.Status == broken {
			t.Status = tests.Failed
			results.Broken = append(results.Broken, t)
		} else {
			results.Tests = append(results.Tests, t)
		}
	}
	if !fits(results) {
		return nil
	}
	return results
}

// text makes a runner's words safe to store.
func (c *Collector) text(s string) string {
	if strings.Contains(s, "\x1b") {
		s = escapes.ReplaceAllString(s, "")
	}
	if c.Redact != nil {
		s = c.Redact(s)
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// runnerFrame is a line of a JavaScript stack that is not the project's.
var runnerFrame = regexp.MustCompile(`(?m)^ +at .*(/node_modules/|\bnode:|<anonymous>\)$).*\n?`)

func (c *Collector) ownOutput(output string) string {
	output = runnerFrame.ReplaceAllString(c.text(output), "")
	return strings.Trim(strings.ReplaceAll(output, c.Checkout.Inside+"/", ""), "\n")
}

var varying = []struct {
	hint, with string
	pattern    *regexp.Regexp
}{
	{"0x", "<address>", regexp.MustCompile(`0x[0-9a-f]{9,16}`)},
	{":", "<time>", regexp.MustCompile(`\d{4}-\d\d-\d\d[T_ ]\d\d:\d\d:\d\d(\.\d+)?(Z|[_ ]?[-+]\d\d:?\d\d([_ ][A-Z]{3,5})?)?([_ ]m=[-+][\d.]+)?`)},
	{":", "$1:<port>", regexp.MustCompile(`(127\.0\.0\.1|localhost|\[::1\]):[3-6]\d{4}\b`)},
	{":", "$1", regexp.MustCompile(`(\.(?:go|py|rs|java|[cm]?[jt]sx?))(?::\d+){1,2}`)},
}

// stableNames returns a function that takes out of a name what differs from one
// run, or one checkout, to the next.
func (c *Collector) stableNames() func(string) string {
	temp := regexp.MustCompile(`(?:` + regexp.QuoteMeta(cmp.Or(c.temp, "/tmp")) + `|/tmp)/[^\s/\])'"]+`)
	return func(name string) string {
		if strings.Contains(name, "/") {
			name = strings.ReplaceAll(name, c.Checkout.Inside, ".")
			name = temp.ReplaceAllString(name, "<temp>")
		}
		for _, v := range varying {
			if strings.Contains(name, v.hint) {
				name = v.pattern.ReplaceAllString(name, v.with)
			}
		}
		return name
	}
}

func shortened(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

type byteCount int

func (n *byteCount) Write(p []byte) (int, error) {
	*n += byteCount(len(p))
	return len(p), nil
}

func fits(results *tests.Results) bool {
	plain, _ := json.Marshal(results) // it holds only strings
	if len(plain) <= maxPacked || len(plain) > maxPlain {
		return len(plain) <= maxPacked
	}
	var packed byteCount
	w, _ := flate.NewWriter(&packed, flate.BestSpeed) // the level is valid, and counting cannot fail
	_, _ = w.Write(plain)
	_ = w.Close()
	return packed <= maxPacked
}
