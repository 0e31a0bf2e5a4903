package reliability

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model/modeltest"
)

// steeringAims hold for the resume, and again for the amendment.
var steeringAims = aims{
	resuming: {1, 0.3, 3 * time.Millisecond},
	steering: {1, 0.9, 10 * time.Millisecond},
	closing:  {testenv.Size(1, 2), 0.9, time.Millisecond},
	storing:  {1, 0.6, 300 * time.Microsecond},
	working:  {testenv.Size(1, 2), 0.25, 60 * time.Millisecond},
	proving:  {testenv.Size(0, 1), 0.2, 40 * time.Millisecond},
	landing:  {testenv.Size(1, 2), 0.2, 10 * time.Millisecond},
	pushing:  {testenv.Size(1, 2), 0.8, 60 * time.Millisecond},
}

func TestKillsWhileSteering(t *testing.T) {
	playSeeds(t, steeringAims, testenv.Size(5, 500), func(t *testing.T, seed uint64) []phase {
		s := newSteered(t, seed)
		s.play()
		return s.kills
	})
}

// A stage is a part of the story. The scripted agent writes its name, and gives
// it as its summary.
type stage string

const (
	started stage = "started"
	resumed stage = "resumed"
	rebased stage = "rebased"
)

// advice is the text of the answer, and of the hint.
const advice = "Make it crimson."

// steered takes a run whose effect has happened through an answer, a retry of
// a delivered unit, and an amendment on a base that conflicts with one unit.
type steered struct {
	*killer
	repo  *gittest.Repo
	runs  *mission.Runs
	flags []string
	// billed, in cents, and effects are counted outside Muster.
	billed, effects atomic.Int64

	mu    sync.Mutex
	stage stage
	// owed names the units whose agents have work left in this stage.
	owed []string
}

func newSteered(t *testing.T, seed uint64) *steered {
	s := &steered{repo: newRepo(t)}
	s.killer = newKiller(t, config(t, s.repo.Dir), seed)
	s.runs = open(t, s.cfg)
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.effects.Add(1) }))
	t.Cleanup(target.Close)
	opts := mission.Options{Guards: []string{"test -s README.md"}, Units: []mission.Unit{
		asks("lib"), asks("user", "lib"), writes("plain", "user"), asks("curious"), shipsTo(target, "user"),
	}}
	s.flags = runFlags(t, s.cfg, opts, modeltest.Start(t, s.model))
	return s
}

func (s *steered) model(r modeltest.Request) modeltest.Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.billed.Add(1)
	answer := reply(r.Messages, r.Schema != nil, "written "+string(s.stage))
	if r.Schema != nil {
		return answer
	}
	unit := strings.TrimSuffix(fileOf(r.Messages), ".txt")
	assert.Contains(s.t, s.owed, unit, "an agent is paid for finished work, once %s", s.stage)
	if s.stage == resumed {
		assert.Equal(s.t, 1, strings.Count(r.Prompt(), advice), "times that %s is told", unit)
	}
	switch {
	case s.stage == started && unit == "curious":
		answer.Calls = modeltest.Call("ask", map[string]string{"message": "Which colour?", "summary": "Nothing yet."}).Calls
	case len(answer.Calls) == 0:
		answer.Text = string(s.stage)
	}
	return answer
}

func (s *steered) begin(next stage, owed ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage = next
	s.owed = owed
}

func (s *steered) play() {
	t, ctx := s.t, s.t.Context()
	s.begin(started, "lib", "user", "curious")
	first := s.finish(func() []string { return s.flags })
	resume := func() []string { return append(slices.Clone(s.flags), "--resume", s.latest()) }
	require.NoError(t, s.runs.Approve(ctx, first.Run, mission.Decision{Task: "ship", By: "test"}))
	shipped := s.finish(resume)
	require.Equal(t, mission.Parked, shipped.Status, shipped.Error)

	s.begin(resumed, "lib", "curious")
	require.NoError(t, s.runs.Answer(ctx, first.Run, mission.Answer{Unit: "curious", Text: advice}))
	require.NoError(t, s.runs.Retry(ctx, first.Run, mission.Retry{Unit: "lib", Hint: advice}))
	s.aimAt(steeringAims)
	second := s.finish(resume)
	s.check(shipped, second, map[string]stage{"lib": resumed, "user": started, "curious": resumed})
	requireDelivered(t, s.repo, second, "lib", "user", "plain", "curious")

	s.begin(rebased, "user")
	base := s.repo.Commit("Main moves", map[string]string{"user.txt": "theirs\n"})
	s.aimAt(steeringAims)
	third := s.finish(func() []string {
		if s.latest() == first.Run { // no successor is stored, though the run may be closed
			return []string{"amend", first.Run, "--base", "main", "--yes", "--json"}
		}
		return resume()
	})
	s.check(second, third, map[string]stage{"lib": resumed, "user": rebased, "curious": resumed})
	requireDelivered(t, s.repo, third, "lib", "user", "plain", "curious")
	require.Equal(t, base, third.Base)
	old, err := s.runs.Status(ctx, first.Run)
	require.NoError(t, err)
	require.Equal(t, third.Run, old.Successor)
	require.Equal(t, first.Run, third.Parent)
}

func (s *steered) latest() string {
	run, err := s.runs.Latest(s.t.Context())
	require.NoError(s.t, err)
	return run
}

// finish gives the program its next arguments until it is no longer killed.
func (s *steered) finish(next func() []string) (r mission.Report) {
	for {
		out, killed := s.launch(next()...)
		if !killed {
			require.NoError(s.t, json.Unmarshal(out, &r), "after kills in %q", s.kills)
			return r
		}
		s.settleFinished()
	}
}

// settleFinished owes nothing more to an agent whose summary of this stage is in the report.
func (s *steered) settleFinished() {
	left, err := s.runs.Status(s.t.Context(), s.latest())
	require.NoError(s.t, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range left.Units {
		if u.Summary == string(s.stage) {
			s.owed = slices.DeleteFunc(s.owed, func(unit string) bool { return unit == u.ID })
		}
	}
}

// check holds the end of a stage against that of the one before. written says
// in which stage each agent last wrote its file.
func (s *steered) check(before, r mission.Report, written map[string]stage) {
	t := s.t
	require.Equal(t, mission.Delivered, r.Status, "after kills in %q: %s", s.kills, r.Error)
	for unit, when := range written {
		require.Equal(t, fmt.Sprintf("written %s\n", when), s.repo.Read(r.Branch, unit+".txt"), unit)
	}
	// The reflog has every commit that the branch was at, for however short a time.
	// A kill of git may leave there a move that it then made again.
	moves := slices.Compact(strings.Fields(s.repo.Git("reflog", "show", "--format=%H", r.Branch, "--")))
	require.Equal(t, []string{r.Commit, before.Commit}, moves[:2], "after kills in %q", s.kills)
	require.Equal(t, r.Branch, s.repo.Git("branch", "--list", "--format=%(refname:short)", "muster/*"))
	require.EqualValues(t, 1, s.effects.Load(), "starts of the effect")
	require.Equal(t, before.Effects, r.Effects)
	require.LessOrEqual(t, cents(s.billed.Load()).Cmp(r.Cost), 0, "the report has every request")
	requireNoProcesses(t, s.cfg.StateDir)
	s.repo.Git("fsck", "--strict")
	_, err := s.runs.Verify(t.Context(), r.Run, false)
	require.NoError(t, err)
}
