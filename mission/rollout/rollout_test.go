package rollout_test

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/council"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/githubtest"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/rollout"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

type files = map[string]string

// touch fails in a repository that has the file "broken".
var touch = mission.Options{Units: []mission.Unit{{ID: "touch", Command: "test ! -f broken && touch new", Proofs: []string{"test -f new"}}}}

func newConfig(t *testing.T, repos ...files) rollout.Config {
	cfg := rollout.Config{Mission: mission.Config{
		Goal: "Improve them.", StateDir: t.TempDir(), Env: gittest.Env(t), BuildCacheDir: testenv.BuildCache(t), Council: []council.Member{},
	}}
	for _, content := range repos {
		cfg.Repos = append(cfg.Repos, gittest.New(t, content).Dir)
	}
	return cfg
}

func statuses(r rollout.Report) (list []mission.Status) {
	for _, repo := range r.Repos {
		list = append(list, repo.Status)
	}
	return list
}

// counted counts the runs that get to the plan.
func counted(plan mission.Plan, calls *atomic.Int32) mission.Plan {
	return func(ctx context.Context, h *mission.Handle) error {
		calls.Add(1)
		return plan(ctx, h)
	}
}

func TestAFailureStopsNoOtherAndAResumeRepeatsNothing(t *testing.T) {
	t.Parallel()
	cfg := newConfig(t, nil, files{"broken": ""}, files{"new": ""}, files{"a": ""}) // the first has no commit
	cfg.Parallel = 1
	confirmed := 0
	cfg.Confirm = func(_ context.Context, p rollout.Preview) (bool, error) {
		confirmed++
		assert.Equal(t, cfg.Repos[1], p.First.Repo)
		assert.Contains(t, p.First.Warnings[0], cfg.Repos[0]+" cannot start")
		return true, nil
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	cfg.Finished = func(r rollout.RepoReport) {
		if r.Repo == cfg.Repos[2] {
			interrupt()
		}
	}
	report, err := rollout.Run(ctx, cfg, touch.Plan())
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, mission.Interrupted, report.Status)
	assert.Equal(t, []mission.Status{mission.Failed, mission.Failed, mission.Delivered, mission.Pending}, statuses(report))
	assert.True(t, report.Repos[2].Unchanged)

	resume := cfg
	resume.Repos = nil
	resume.Resume = report.Rollout
	var calls atomic.Int32
	report, err = rollout.Run(t.Context(), resume, counted(touch.Plan(), &calls))
	assert.Equal(t, fault.Code, fault.OriginOf(err))
	assert.NotErrorIs(t, err, mission.ErrInvalid)
	assert.Equal(t, []mission.Status{mission.Failed, mission.Failed, mission.Delivered, mission.Delivered}, statuses(report))
	assert.EqualValues(t, 1, calls.Load(), "only the last was left")
	assert.True(t, gittest.At(t, cfg.Repos[3]).Has(report.Repos[3].Branch+":new"))

	// It has ended by itself now, so the two that failed get another turn.
	gittest.At(t, cfg.Repos[0]).Commit("Start", files{"a": ""})
	failedRun := report.Repos[1].Run
	report, _ = rollout.Run(t.Context(), resume, counted(touch.Plan(), &calls))
	assert.Equal(t, []mission.Status{mission.Delivered, mission.Failed, mission.Delivered, mission.Delivered}, statuses(report))
	assert.EqualValues(t, 3, calls.Load())
	assert.Equal(t, failedRun, report.Repos[1].Run)
	assert.Equal(t, 1, confirmed)

	resume.Mission.Goal = "Do something else."
	resume.Repos = cfg.Repos[1:]
	_, err = rollout.Run(t.Context(), resume, touch.Plan())
	require.ErrorIs(t, err, mission.ErrResumeMismatch)
	assert.ErrorContains(t, err, "the goal, the list")
}

func TestNothingIsStoredUnlessThePlanIsValidAndConfirmed(t *testing.T) {
	t.Parallel()
	cfg := newConfig(t, files{"a": ""})
	cfg.Confirm = func(context.Context, rollout.Preview) (bool, error) { return false, nil }
	_, err := rollout.Run(t.Context(), cfg, touch.Plan())
	require.ErrorIs(t, err, mission.ErrDeclined)
	_, err = rollout.Run(t.Context(), cfg, mission.Options{Units: []mission.Unit{{ID: "a", Command: "true"}}}.Plan())
	require.ErrorContains(t, err, "it has no proof")
	assert.NoDirExists(t, filepath.Join(cfg.Mission.StateDir, "runs"))
}

func TestAParkedRepositoryWaitsForItsApproval(t *testing.T) {
	t.Parallel()
	cfg := newConfig(t, files{"a": ""}, files{"b": ""})
	gated := touch
	gated.Tier = tier.T4
	report, err := rollout.Run(t.Context(), cfg, gated.Plan())
	require.ErrorIs(t, err, mission.ErrParked)
	runs, err := mission.Open(cfg.Mission)
	require.NoError(t, err)
	require.NoError(t, runs.Approve(t.Context(), report.Repos[1].Run, mission.Decision{Task: "touch", By: "Ada"}))
	cfg.Resume = report.Rollout
	var calls atomic.Int32
	report, err = rollout.Run(t.Context(), cfg, counted(gated.Plan(), &calls))
	require.ErrorIs(t, err, mission.ErrParked)
	assert.Equal(t, []mission.Status{mission.Parked, mission.Delivered}, statuses(report))
	assert.EqualValues(t, 1, calls.Load())
}

func TestAPullRequestThatFailedIsOpenedByTheResume(t *testing.T) {
	t.Parallel()
	git := gittest.New(t, files{"a": ""}).Bare().ServeOverHTTP(gittest.HTTPConfig{})
	github := githubtest.New(t, githubtest.Config{Token: "right", Git: git.URL})
	cfg := newConfig(t)
	cfg.Repos = []string{github.Repo}
	cfg.PullRequests = true
	cfg.Mission.Credentials = workspace.Token(github.Repo, "wrong")
	report, err := rollout.Run(t.Context(), cfg, touch.Plan())
	assert.Equal(t, fault.Infra, fault.OriginOf(err))
	assert.Contains(t, report.Repos[0].Error, "has no pull request")

	cfg.Resume = report.Rollout
	cfg.PullRequests = false
	cfg.Mission.Credentials = workspace.Token(github.Repo, "right")
	var calls atomic.Int32
	report, err = rollout.Run(t.Context(), cfg, counted(touch.Plan(), &calls))
	require.NoError(t, err)
	assert.NotEmpty(t, report.Repos[0].PullRequest)
	assert.Len(t, github.Pulls(), 1)
	assert.Zero(t, calls.Load())
}

// A request costs $1, and may cost $2. So an even split of $4.50 would pay for none of four, and sharing pays for three.
func TestTheBudgetPaysForAllThatItCanAndNoMore(t *testing.T) {
	t.Parallel()
	cfg := newConfig(t, files{"a": ""}, files{"b": ""}, files{"c": ""}, files{"d": ""})
	server := modeltest.Start(t, func(modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: "This.", Usage: &tier.Usage{Output: 1000}}
	})
	m := server.Model("m", tier.T1)
	m.InputPer1k = tier.Dollars(0)
	m.OutputPer1k = tier.Dollars(1)
	m.MaxOutputTokens = 2000
	cfg.Mission.Models = tier.Registry{m}
	cfg.Mission.Providers = providers.New(model.EnvKeys(nil))
	cfg.Mission.Budget = tier.Dollars(4.5)
	cfg.Parallel = 3
	var live atomic.Int32
	plan := func(ctx context.Context, h *mission.Handle) error {
		assert.LessOrEqual(t, live.Add(1), int32(3))
		defer live.Add(-1)
		_, err := h.Agent(ctx, "What is it?", mission.AgentOptions{})
		return err
	}
	report, err := rollout.Run(t.Context(), cfg, plan)
	require.ErrorIs(t, err, model.ErrBudget)
	assert.ElementsMatch(t, []mission.Status{mission.Delivered, mission.Delivered, mission.Delivered, mission.Refused}, statuses(report))

	cfg.Resume = report.Rollout
	cfg.Mission.Budget = tier.USD{}
	report, err = rollout.Run(t.Context(), cfg, plan)
	require.ErrorIs(t, err, model.ErrBudget)
	assert.Equal(t, []string{"$3.00", "$4.50"}, []string{report.Cost.String(), report.Budget.String()})

	cfg.Mission.Budget = tier.Dollars(5)
	report, err = rollout.Run(t.Context(), cfg, plan)
	require.NoError(t, err)
	assert.Equal(t, "$4.00", report.Cost.String())
	assert.Len(t, server.Requests(), 4)
}

var update = flag.Bool("update", false, "write testdata/v1 again; not once it is released")

// The fixture is the ledger of a rollout whose first repository was paid for, whose
// second failed to start, and whose third was not reached.
func TestAStoredRolloutOfVersion1Opens(t *testing.T) {
	const fixture = "testdata/v1"
	if *update {
		writeFixture(t, fixture)
	}
	cfg := newConfig(t).Mission
	require.NoError(t, os.CopyFS(filepath.Join(cfg.StateDir, "runs"), os.DirFS(fixture)))
	id, err := rollout.Latest(t.Context(), cfg)
	require.NoError(t, err)
	report, err := rollout.Status(t.Context(), cfg, id)
	require.NoError(t, err)
	assert.Equal(t, mission.Interrupted, report.Status)
	assert.Equal(t, []mission.Status{mission.Delivered, mission.Failed, mission.Pending}, statuses(report))
	assert.Equal(t, []string{"$0.00014", "$7.00"}, []string{report.Cost.String(), report.Budget.String()})

	cfg.Owner = "another"
	_, err = rollout.Status(t.Context(), cfg, id)
	require.ErrorIs(t, err, mission.ErrUnknownRun)

	cfg.Ledger = ledger.Memory()
	_, err = cfg.Ledger.Append(t.Context(), id, ledger.Batch{Log: "rollout", Entries: []ledger.Entry{{Type: "rollout.created", Data: []byte(`{"version":2}`)}}})
	require.NoError(t, err)
	_, err = rollout.Status(t.Context(), cfg, id)
	require.ErrorContains(t, err, "has format 2")
}

func writeFixture(t *testing.T, fixture string) {
	cfg := newConfig(t, files{"a": ""}, nil, files{"c": ""})
	cfg.Mission.Models = tier.Registry{modeltest.Start(t, modeltest.Turns(modeltest.Say("This."))).Model("m", tier.T1)}
	cfg.Mission.Providers = providers.New(model.EnvKeys(nil))
	cfg.Mission.Budget = tier.Dollars(7)
	cfg.Parallel = 1
	require.NoError(t, os.RemoveAll(fixture))
	cfg.Mission.Ledger = ledger.Dir(fixture)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	cfg.Finished = func(r rollout.RepoReport) {
		if r.Status == mission.Failed {
			interrupt()
		}
	}
	_, err := rollout.Run(ctx, cfg, func(ctx context.Context, h *mission.Handle) error {
		_, err := h.Agent(ctx, "What is it?", mission.AgentOptions{})
		return err
	})
	require.ErrorIs(t, err, context.Canceled)
}
