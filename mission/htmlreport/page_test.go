package htmlreport

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/council"
	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/tier"
)

// story makes evidence from events at chosen seconds.
type story struct {
	evidence
	t *testing.T
}

func newStory(t *testing.T) *story {
	s := &story{t: t}
	s.report = mission.Report{Run: "run", Goal: "A goal", Status: mission.Delivered, Budget: tier.Dollars(10), Missions: []mission.MissionReport{{ID: "m1"}, {ID: "m2"}}}
	s.diffs = map[string]string{}
	s.logs = map[ids.Task]string{}
	s.history = newHistory()
	s.at(0, (event.Opened{}).Type(), event.Opened{})
	return s
}

func (s *story) at(second int, typ string, payload any) {
	data, err := json.Marshal(payload)
	require.NoError(s.t, err)
	require.NoError(s.t, s.history.apply(mission.Event{Record: ledger.Record{Time: time.Unix(int64(second), 0), Type: typ, Data: data}}))
}

func (s *story) unit(task string, needs ...string) *mission.UnitReport {
	m, id, _ := strings.Cut(task, "/")
	s.report.Units = append(s.report.Units, mission.UnitReport{Mission: m, ID: id, Needs: needs, Status: mission.Delivered, Tier: tier.T1, Proofs: []string{"prove " + id}})
	return &s.report.Units[len(s.report.Units)-1]
}

func (s *story) ran(task string, from, to int) {
	s.at(from, tasklog.Started, tasklog.Event{Task: task})
	s.at(to, tasklog.Done, tasklog.Event{Task: task})
}

func (s *story) log(text string) string {
	path := filepath.Join(s.t.TempDir(), "log")
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *story) html() string {
	var page strings.Builder
	require.NoError(s.t, render(&page, &s.evidence))
	return page.String()
}

// large has n units in ten layers, each with a diff and logs of about size bytes.
func large(t *testing.T, n, size int) *story {
	s := newStory(t)
	s.report.Missions = s.report.Missions[:1]
	diff := "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n" + strings.Repeat(" a line that stays\n-the line as it was\n+the line as it is\n", size/60)
	log := s.log(strings.Repeat("ok  a test passed\n", size/18))
	for i := range n {
		var needs []string
		if width := n / 10; i >= width {
			needs = []string{fmt.Sprint("unit-", i-width), fmt.Sprint("unit-", (i/width-1)*width+i*7%width)}
		}
		task := fmt.Sprint("m1/unit-", i)
		u := s.unit(task, needs...)
		u.Model, u.Cost = "small", tier.Dollars(float64(i%37)/4000)
		s.report.Cost = s.report.Cost.Add(u.Cost)
		s.ran(task, 10*i, 10*i+6)
		s.ran(task+"/proof-1", 10*i+6, 10*i+10)
		s.diffs[task], s.logs[ids.Task(task)], s.logs[ids.Unit(task).Proof(0)] = diff, log, log
	}
	s.report.CostByModel = map[string]tier.USD{"small": s.report.Cost}
	return s
}

// hostile has text in every place that a plan, a worker or a model fills.
func hostile(t *testing.T, text string) *story {
	s := newStory(t)
	r := &s.report
	r.Status, r.Goal, r.Error, r.Repo, r.Agent, r.BaseRef = mission.Failed, text, text, text, text, text
	r.Flaky, r.Warnings, r.Missions[0].Guards, r.CostByModel = []string{text}, []string{text}, []string{text}, map[string]tier.USD{text: tier.Dollars(1)}
	r.TokensByModel = map[string]tier.Usage{text: {Input: 1}}
	r.Parked = []mission.ParkedUnit{{Unit: "a", Reason: text, Command: text, Access: mission.Access{Files: []string{text}}}}
	r.Rulings = []mission.Ruling{{Decision: council.Decision{Verdict: council.NoGo, Votes: []council.Vote{{Member: text, Reason: text}}}}}
	u := s.unit("m1/a")
	u.Status, u.Error, u.Model, u.CacheMiss, u.Proofs, u.OwnTests = mission.Failed, text, text, text, []string{text}, []string{text}
	u = s.unit("m1/b")
	u.Status = mission.Parked
	u.Contested = []string{text}
	u.OldFailures = text
	u.Edits = []mission.JudgeEdit{{Path: text, Lost: []string{text}}}
	s.ran("m1/a", 1, 2)
	s.at(3, tasklog.Redo, tasklog.Event{Task: "m1/a", Error: text})
	s.diffs["m1/a"], s.logs["m1/a"], s.logs["m1/a/proof-1"], s.logs["guards"] = "@@\n+"+text, s.log(text), s.log(text), s.log(text)
	return s
}

func TestTheCriticalPathFollowsWhatEndedLast(t *testing.T) {
	s := newStory(t)
	s.unit("m1/join", "quick", "slow")
	s.unit("m1/quick")
	s.unit("m1/slow")
	s.unit("m2/next")
	s.unit("m2/never", "next")
	s.at(1, tasklog.Started, tasklog.Event{Task: "m1/slow"})
	s.ran("m1/quick", 1, 2)
	s.at(5, tasklog.Done, tasklog.Event{Task: "m1/slow"})
	s.ran("m1/join", 5, 6)
	s.ran("m2/next", 7, 8)
	p := newPage(&s.evidence)

	var path []string
	for _, u := range p.Timeline.Path {
		path = append(path, string(u.Task))
	}
	assert.Equal(t, []string{"m1/slow", "m1/join", "m2/next"}, path)
	x := map[string]int{}
	for _, n := range p.Graph.Nodes {
		x[n.ID] = n.X
	}
	assert.IsIncreasing(t, []int{x["slow"], x["join"], x["next"], x["never"]})
}

func TestTimeBetweenResumesIsLeftOut(t *testing.T) {
	s := newStory(t)
	s.unit("m1/a")
	s.at(0, tasklog.Started, tasklog.Event{Task: "m1/a"})
	s.at(5, (event.Working{}).Type(), event.Working{Task: "m1/a"})
	s.at(90_000, (event.Opened{}).Type(), event.Opened{})
	s.ran("m1/a", 90_000, 90_003)
	s.at(90_003, tasklog.Started, tasklog.Event{Task: "m1/a/proof-1"})
	s.at(90_005, tasklog.Redo, tasklog.Event{Task: "m1/a", Reset: []string{"m1/a/proof-1"}})
	line := newPage(&s.evidence).Timeline
	assert.Equal(t, []float64{50}, line.Resumes)
	assert.Equal(t, []bar{
		{swarm.KindWorker, false, 0, 50, 5 * time.Second}, {swarm.KindWorker, false, 50, 30, 3 * time.Second}, {swarm.KindProof, true, 80, 20, 2 * time.Second},
	}, line.Rows[0].Bars)
}

func TestUnknownCostIsNeverZero(t *testing.T) {
	s := newStory(t)
	s.unit("m1/paid").Cost = tier.Dollars(2)
	s.unit("m1/login")
	s.unit("m1/command")
	s.at(1, (event.Working{}).Type(), event.Working{Task: "m1/login", Model: "subscription", Unmetered: true})
	s.report.Cost, s.report.CostByModel = tier.Dollars(3), map[string]tier.USD{"api": tier.Dollars(3)}
	p := newPage(&s.evidence)
	var got []string
	for _, c := range append(p.ByUnit, p.ByModel...) {
		got = append(got, fmt.Sprint(c.Name, " ", c.Amount, " ", c.Percent))
	}
	assert.Equal(t, []string{"m1/paid $2.00 100", "(council and questions) $1.00 50", "m1/login unmetered 0", "api $3.00 100", "subscription unmetered 0"}, got)
}

func TestThePageIsBounded(t *testing.T) {
	s := large(t, 5*maxUnits, 1<<16)
	s.report.Units[9000].Status = mission.Failed
	page := s.html()
	assert.Less(t, len(page), 2*maxQuoted)
	for _, want := range []string{"8000 more units are only counted", `"name">unit-9000<`, "bytes are left out]", "muster diff run m1/unit-0", "+1092"} {
		assert.True(t, strings.Contains(page, want), want)
	}
	assert.Less(t, len(hostile(t, strings.Repeat("é", 1<<20)).html()), 1<<20)
}

func TestControlCharactersDoNotReachThePage(t *testing.T) {
	page := hostile(t, "\x1b[31mred \u202edetrever \xff").html()
	assert.True(t, utf8.ValidString(page))
	assert.False(t, strings.ContainsAny(page, "\x1b\u202e"))
	assert.Contains(t, page, `<span class="add">&#43;\x1b[31mred \u202edetrever`, "a diff spells them out")
}

func TestADiffsHeadersAreNotChanges(t *testing.T) {
	d := newDiff("diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n--- sql\n+++i\n+j\ndiff --git a/g b/g\n--- a/g\n", maxDiff)
	assert.Equal(t, diff{Added: 2, Removed: 1, Blocks: []block{
		{"file", "diff --git a/f b/f\n--- a/f\n+++ b/f\n"}, {"hunk", "@@ -1 +1 @@\n"}, {"del", "--- sql\n"}, {"add", "+++i\n+j\n"}, {"file", "diff --git a/g b/g\n--- a/g\n"},
	}}, d)
}

func TestARunWithNoUnits(t *testing.T) {
	assert.Contains(t, newStory(t).html(), "No model was called.")
}
