package termview

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/council"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/internal/words"
	"github.com/muster/muster/tier"
)

const hostile = "a\x1b[2J\x1b]52;c;x\a\u009b\u202eb"

func TestNoPageCarriesAnEscapeCode(t *testing.T) {
	h, list := hostile, []string{hostile}
	var out bytes.Buffer
	s := Screen{W: &out}
	r := mission.Report{
		Run: h, Status: mission.Failed, Error: h, Goal: h, Repo: h, BaseRef: h, Agent: h, Branch: h, Flaky: list, Warnings: list,
		Units: []mission.UnitReport{
			{ID: h, Status: mission.Failed, Model: h, Error: h, CacheMiss: h, OwnTests: list},
			{ID: h, Status: mission.Parked, Contested: list, OldFailures: h, LostTests: list, Edits: []mission.JudgeEdit{{Path: h, Lost: list}}},
		},
		Rulings: []mission.Ruling{{Unit: h, Decision: council.Decision{Votes: []council.Vote{{Member: h, Verdict: council.Verdict(h), Reason: h}}}}},
		Parked:  []mission.ParkedUnit{{Task: h, Reason: h, Command: h, Prompt: h, Proofs: list, Approved: true, ApprovedBy: h, Access: mission.Access{Files: list}}},
	}
	p := mission.Preview{Repo: h, Uncommitted: list, Question: h, Setup: list, Guards: list, Protected: list, Council: list,
		Units: []mission.UnitPreview{{Unit: mission.Unit{ID: h, Command: h, Prompt: h, Proofs: list, Paths: list, Model: h}, Parks: h}}}
	s.Summary(r)
	s.Status(r)
	s.Preview(p, false)
	s.Preview(p, true)
	s.Diff("+" + h + "\n")
	assert.Equal(t, words.Exact(out.String()), out.String())
	assert.Contains(t, out.String(), "command    "+words.Exact(h))
}

func TestLiveViewFitsItsWindow(t *testing.T) {
	r := mission.Report{Cost: tier.Dollars(1.5), Budget: tier.Dollars(10), Units: []mission.UnitReport{
		{ID: "done", Status: mission.Pending, Step: mission.Landed},
		{ID: "bad", Status: mission.Failed},
		{ID: "ship", Status: mission.Parked},
	}}
	for i := range 40 {
		r.Units = append(r.Units, mission.UnitReport{ID: fmt.Sprint("unit-", i), Status: mission.Pending, Step: mission.Working, Attempts: 2, Model: "big"})
	}
	f := newFrame(r, func(mission.UnitReport) string { return "bash " + hostile + strings.Repeat("世", 99) }, time.Minute)
	render := func(color bool, width, height int) string {
		v, _ := view{screen: Screen{Color: color}, frame: f}.Update(tea.WindowSizeMsg{Width: width, Height: height})
		return v.View().Content
	}
	wide := render(false, 100, 24)
	for _, want := range []string{"2/43", "1 failed", "$1.50 of $10.00", "unit-0", "try 2  big  bash ab", "and 24 more", "parked ship"} {
		assert.Contains(t, wide, want)
	}
	assert.NotContains(t, wide, "\x1b")
	for _, width := range []int{1, 20, 60} {
		lines := strings.Split(render(true, width, 10), "\n")
		assert.Less(t, len(lines), 10)
		for _, line := range lines {
			assert.LessOrEqual(t, ansi.StringWidth(line), width)
		}
	}
}

func TestLiveViewShowsWhatIsSpentAndWhatRuns(t *testing.T) {
	out, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	require.NoError(t, err)
	defer out.Close()
	p := NewProgress(Screen{W: out, Terminal: true, Width: 80}, nil)
	r := mission.Report{
		Status: mission.Running, Cost: tier.Dollars(0.45), Reserved: tier.Dollars(0.37), Budget: tier.Dollars(10),
		Units: []mission.UnitReport{{ID: "a", Status: mission.Pending}},
	}
	p.Activity("", "", "setup: npm ci")
	page := view{screen: p.screen, height: 24, frame: p.frame(r)}.render()
	assert.Contains(t, page, "0/1  $0.08 of $10.00")
	assert.Regexp(t, "checking +setup: npm ci", page)

	r.Units[0].Step = mission.Working
	assert.NotContains(t, view{screen: p.screen, height: 24, frame: p.frame(r)}.render(), "npm ci")
}

func TestProgressPrintsEachFreshLineOnce(t *testing.T) {
	warning := func(text string, at time.Time) mission.Event {
		return mission.Event{Record: ledger.Record{Type: (event.Warning{}).Type(), Time: at, Data: fmt.Appendf(nil, `{"message":%q}`, text)}}
	}
	for _, terminal := range []bool{false, true} {
		out, err := os.Create(filepath.Join(t.TempDir(), "screen"))
		require.NoError(t, err)
		p := NewProgress(Screen{W: out, Terminal: terminal, Width: 80}, []string{"TERM=xterm"})
		p.Observe(warning("stale", time.Now().Add(-time.Hour)))
		p.Observe(warning("first", time.Now()))
		p.Aside(func(s Screen) { s.Printf("question") })
		p.Observe(warning("second", time.Now()))
		p.Printf("third")
		p.Close()
		require.NoError(t, out.Close())
		text, err := os.ReadFile(out.Name())
		require.NoError(t, err)
		assert.Equal(t, []string{"first", "question", "second", "third"}, regexp.MustCompile(`stale|first|question|second|third`).FindAllString(string(text), -1))
	}
}
