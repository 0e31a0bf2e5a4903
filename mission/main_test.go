package mission_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/council"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

// rig is a real repository, and a Config that runs plans on it.
type rig struct {
	*gittest.Repo
	t   *testing.T
	cfg mission.Config
}

func newRig(t *testing.T, files map[string]string, initArgs ...string) *rig {
	t.Helper()
	if files == nil {
		files = map[string]string{"README.md": "hello\n"}
	}
	repo := gittest.New(t, files, initArgs...)
	return &rig{repo, t, mission.Config{
		Goal: "Improve the project.", Repo: repo.Dir, StateDir: t.TempDir(), Env: os.Environ(),
		BuildCacheDir: testenv.BuildCache(t), Council: []council.Member{},
	}}
}

func (r *rig) run(units ...mission.Unit) (mission.Report, error) {
	return r.runPlan(mission.Options{Units: units}.Plan())
}

func (r *rig) runPlan(plan mission.Plan) (mission.Report, error) {
	return mission.Run(r.t.Context(), r.cfg, plan)
}

// deliver runs a mission that must succeed.
func (r *rig) deliver(opts mission.Options) mission.Report {
	r.t.Helper()
	report, err := r.runPlan(opts.Plan())
	require.NoError(r.t, err)
	require.Equal(r.t, mission.Delivered, report.Status)
	return report
}

func (r *rig) runs() *mission.Runs {
	runs, err := mission.Open(r.cfg)
	require.NoError(r.t, err)
	return runs
}

// lines counts the records in a log of a run.
func (r *rig) lines(report mission.Report, log string) int {
	data, _ := os.ReadFile(filepath.Join(report.Dir, log+".jsonl")) // a missing log has none
	return strings.Count(string(data), "\n")
}

// serve gives the run a scripted model in each of the tiers, named by its tier.
func (r *rig) serve(script modeltest.Script, tiers ...tier.Tier) *modeltest.Server {
	server := modeltest.Start(r.t, script)
	for _, t := range tiers {
		r.cfg.Models = append(r.cfg.Models, server.Model(string(t), t))
	}
	r.cfg.Providers = chatSource
	return server
}

// outside turns the sandbox off, and returns a folder in which commands can
// leave a trace of having run.
func (r *rig) outside() string {
	r.cfg.Sandbox = "none"
	return r.t.TempDir()
}

func count(path string) int {
	data, _ := os.ReadFile(path) // what never ran left no file
	return strings.Count(string(data), "\n")
}

// writes is a command unit that makes the file with its own name.
func writes(id string, needs ...string) mission.Unit {
	return mission.Unit{ID: id, Needs: needs, Command: "echo " + id + " > " + id + ".txt", Proofs: []string{"test -s " + id + ".txt"}}
}

// asks is a prompt unit that a [shellAgent] does by running the command.
func asks(id, command string, proofs ...string) mission.Unit {
	return mission.Unit{ID: id, Prompt: "RUN: " + command, Proofs: proofs}
}

// shellAgent stands in for a model: it runs the first line of its task that
// starts with "RUN: ", in the sandbox. That has what the prompt says of earlier
// attempts in $PAST, and the model in $MODEL. What it prints is the agent's summary.
type shellAgent struct {
	// after, if set, gives the agent's error once its command has run.
	after func(ctx context.Context, task agent.Task) error

	mu      sync.Mutex
	prompts map[string][]string
}

func (r *rig) shellAgent() *shellAgent {
	a := &shellAgent{prompts: map[string][]string{}}
	r.cfg.Agent = a
	return a
}

func (a *shellAgent) Profile() agent.Profile {
	return agent.Profile{Name: "shell", Models: tier.Registry{{ID: "shell", Provider: "test", Tier: tier.T3, Local: true}}}
}

func (a *shellAgent) Run(ctx context.Context, task agent.Task) (agent.Result, error) {
	_, rest, _ := strings.Cut(task.Prompt, "# Your task: ")
	unit, rest, _ := strings.Cut(rest, "\n")
	_, rest, _ = strings.Cut(rest, "RUN: ")
	command, _, _ := strings.Cut(rest, "\n")
	a.mu.Lock()
	a.prompts[unit] = append(a.prompts[unit], task.Prompt)
	a.mu.Unlock()
	_, past, _ := strings.Cut(rest, "# How to end")
	var said strings.Builder
	_, err := task.Shell.Run(ctx, agent.Command{
		Args: []string{"bash", "-c", command}, Env: []string{"PAST=" + past, "MODEL=" + task.Model.ID}, Stdout: &said, Stderr: task.Log,
	})
	if err == nil && a.after != nil {
		err = a.after(ctx, task)
	}
	return agent.Result{Answer: said.String()}, err
}

// called returns how often each unit was worked on, and starts counting anew.
func (a *shellAgent) called() map[string]int {
	calls := map[string]int{}
	for unit, prompts := range a.prompts {
		calls[unit] = len(prompts)
	}
	clear(a.prompts)
	return calls
}

func statuses(report mission.Report) map[string]mission.Status {
	all := map[string]mission.Status{}
	for _, u := range report.Units {
		all[u.ID] = u.Status
	}
	return all
}

func unitOf(report mission.Report, id string) mission.UnitReport {
	return report.Units[slices.IndexFunc(report.Units, func(u mission.UnitReport) bool { return u.ID == id })]
}

// resume goes on with a run.
func (r *rig) resume(run string, opts mission.Options) (mission.Report, error) {
	cfg := r.cfg
	cfg.Resume = run
	return mission.Run(r.t.Context(), cfg, opts.Plan())
}

// await waits for the next event of a live run that has the type T.
func await[T event.Payload](t *testing.T, live *mission.Live, wanted func(T) bool) {
	t.Helper()
	for e, err := range live.Events(t.Context()) {
		require.NoError(t, err)
		payload, err := e.Payload()
		require.NoError(t, err)
		if p, ok := payload.(T); ok && wanted(p) {
			return
		}
	}
	require.FailNow(t, "the run ended without the event")
}
