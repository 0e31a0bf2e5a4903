package temporal_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/swarm/temporal"
	"github.com/muster/muster/tier"
)

// TestFleet runs the real command, each part of the fleet in a process of its own.
func TestFleet(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "temporal")
	needSandbox(t)
	muster := filepath.Join(t.TempDir(), "muster")
	require.Zero(t, start(t, exec.CommandContext(t.Context(), "go", "build", "-o", muster, "../../cmd/muster")).wait(t))
	tests := map[string]func(*testing.T, *fleet){
		"everything is killed":       testKills,
		"three state dirs":           testThreeStateDirs,
		"an attached job is paid":    testAttachedCost,
		"a rejection starts nothing": testRejectedWhileQueued,
		"a run is steered":           testSteering,
	}
	if testenv.Size(0, 1) > 0 {
		tests["a plan is rolled out"] = testRollout
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := &fleet{t: t, muster: muster, dir: t.TempDir(), env: gittest.Env(t), server: startServer(t), holds: map[string]*hold{}}
			f.repo = gittest.New(t, map[string]string{"README": "hello\n"}).Bare()
			f.models = modeltest.Start(t, f.script)
			f.write("GOAL.md", "Make the files.")
			f.write("models.json", []tier.Model{f.models.Model("m", tier.T1)})
			test(t, f)
		})
	}
}

type fleet struct {
	t           *testing.T
	muster, dir string
	env         []string
	repo        *gittest.Repo
	server      *server
	models      *modeltest.Server
	// holds is filled in before any process starts.
	holds map[string]*hold
}

// hold stops the first request for a unit, so that a job is known to be running.
type hold struct {
	reached, release chan struct{}
	// again, if set, is closed by the second start, which is held too.
	again  chan struct{}
	starts atomic.Int64
}

func (f *fleet) hold(unit string) *hold {
	f.holds[unit] = &hold{reached: make(chan struct{}), release: make(chan struct{})}
	return f.holds[unit]
}

var wanted = regexp.MustCompile(`Create the file (\w+)\.`)

func (f *fleet) script(r modeltest.Request) modeltest.Reply {
	unit := wanted.FindStringSubmatch(r.Prompt())[1]
	if r.Turn() > 0 {
		return modeltest.Say("Done.")
	}
	if r.Contains("Ask first.") && !r.Contains("Go ahead.") {
		return modeltest.Call("ask", map[string]string{"message": "May I?", "summary": "I changed nothing yet."})
	}
	if h := f.holds[unit]; h != nil {
		h.wait(r.Context())
	}
	return bash(fmt.Sprintf("echo %s >%[1]s", unit))
}

func (h *hold) wait(ctx context.Context) {
	switch n := h.starts.Add(1); {
	case n == 1:
		close(h.reached)
	case n == 2 && h.again != nil:
		close(h.again)
	default:
		return
	}
	select {
	case <-h.release:
	case <-ctx.Done():
	}
}

func promptUnit(id string, needs ...string) mission.Unit {
	return mission.Unit{ID: id, Needs: needs, Prompt: "Create the file " + id + ".", Proofs: []string{"test -s " + id}}
}

func (f *fleet) write(name string, value any) {
	data, err := json.Marshal(value)
	require.NoError(f.t, err)
	require.NoError(f.t, os.WriteFile(filepath.Join(f.dir, name), data, 0o600))
}

// command starts muster with a state dir of the given name.
func (f *fleet) command(state string, args ...string) *process {
	cmd := exec.CommandContext(context.Background(), f.muster, append(args, "--state-dir", state, "--json")...)
	cmd.Dir, cmd.Env = f.dir, f.env
	return start(f.t, cmd)
}

func (f *fleet) worker(state string) *process {
	w := f.command(state, "worker", "--temporal", f.server.address(), "--slots", "2")
	require.True(f.t, w.ready(f.t, &w.log, "listening"))
	return w
}

func (f *fleet) runHere(state string, args ...string) *process {
	return f.command(state, append([]string{"run", "--goal", "GOAL.md", "--plan", "plan.json", "--models", "models.json",
		"--repo", f.repo.Dir, "--council", "rules", "--parallel", "8", "--yes"}, args...)...)
}

func (f *fleet) run(state string, args ...string) *process {
	return f.runHere(state, append(args, "--temporal", f.server.address())...)
}

func (f *fleet) report(p *process, exit int) (r mission.Report) {
	f.t.Helper()
	require.Equal(f.t, exit, p.wait(f.t))
	require.NoError(f.t, json.Unmarshal([]byte(p.out.String()), &r))
	return r
}

// reach waits for a hold, and fails if the coordinator ends first.
func (f *fleet) reach(h *hold, coordinator *process) {
	f.t.Helper()
	select {
	case <-h.reached:
	case <-coordinator.ended:
		require.FailNow(f.t, "the coordinator ended early")
	case <-time.After(patience):
		require.FailNow(f.t, "a unit never started")
	}
}

func testKills(t *testing.T, f *fleet) {
	db := startDatabase(t)
	// Five waves. The first unit of each but the first is held for a kill.
	wave := testenv.Size(3, 40)
	var units []mission.Unit
	var holds []*hold
	for i := range 5 * wave {
		id := fmt.Sprint("u", i)
		u := promptUnit(id)
		if i >= wave {
			u.Needs = []string{fmt.Sprint("u", i-wave)}
		}
		if i%wave == 0 && i > 0 {
			holds = append(holds, f.hold(id))
		} else if i%2 == 1 {
			u.Prompt, u.Command = "", fmt.Sprintf("cat README %s >%s", strings.Join(u.Needs, " "), id)
		}
		units = append(units, u)
	}
	f.write("plan.json", mission.Options{Units: units, Guards: []string{"test -s README"}})
	var workers []*process
	for i := range 4 {
		workers = append(workers, f.worker(fmt.Sprint("worker", i)))
	}
	began := time.Now()
	step := func(what string) { t.Logf("%5.1f s: %s", time.Since(began).Seconds(), what) }
	ledger, resume := []string{"--ledger", db.url()}, []string{"--ledger", db.url(), "--resume", "latest"}
	coordinator := f.run("first", ledger...)

	f.reach(holds[0], coordinator)
	step("killing a worker")
	var busy int
	require.Eventually(t, func() bool {
		busy = slices.IndexFunc(workers, func(w *process) bool { return strings.Contains(w.log.String(), fmt.Sprintf("/u%d/1/m", wave)) })
		return busy >= 0
	}, patience, 20*time.Millisecond)
	workers[busy].kill()
	workers[busy] = f.worker(fmt.Sprint("worker", busy))

	f.reach(holds[1], coordinator)
	step("killing the coordinator")
	coordinator.kill()
	close(holds[1].release)
	coordinator = f.run("second", resume...)

	f.reach(holds[2], coordinator)
	step("killing Temporal")
	f.server.kill()
	f.server.restart(t)
	close(holds[2].release)

	f.reach(holds[3], coordinator)
	step("killing PostgreSQL")
	crash(t, db.process)
	close(holds[3].release)
	assert.Equal(t, mission.Failed, f.report(coordinator, 5).Status)
	db.restart(t)
	got := f.report(f.run("third", resume...), 0)
	step("delivered")

	assert.EqualValues(t, 2, holds[0].starts.Load(), "the lost job is run again")
	assert.EqualValues(t, 1, holds[1].starts.Load(), "the job in flight is attached to")
	assert.Empty(t, f.repo.Git("for-each-ref", "refs/muster"))
	for _, w := range workers {
		require.NoError(t, w.cmd.Process.Signal(syscall.SIGTERM))
	}
	for _, w := range workers {
		assert.Zero(t, w.wait(t))
	}

	began = time.Now()
	want := f.report(f.runHere("local"), 0)
	step("delivered by one machine")
	assert.Len(t, f.repo.Files(got.Commit), len(units)+1)
	assert.Equal(t, f.repo.Git("rev-parse", want.Commit+"^{tree}"), f.repo.Git("rev-parse", got.Branch+"^{tree}"))
	assert.Greater(t, got.Cost.Float(), want.Cost.Float()+perReply(f.models.Model("m", tier.T1)).Times(10).Float(), "the lost job's grant is charged in full")
	t.Logf("it cost %s, and %s with no kills", got.Cost, want.Cost)
}

func testThreeStateDirs(t *testing.T, f *fleet) {
	f.env = append(f.env, "MUSTER_LEDGER="+startDatabase(t).url())
	g := newGate(t)
	f.write("plan.json", mission.Options{Units: []mission.Unit{promptUnit("build"), {
		ID: "ship", Needs: []string{"build"}, Tier: tier.T4, Command: "cp build shipped; " + g.command,
		Proofs: []string{"test -s shipped"}, Access: mission.Access{Network: true},
	}}})
	first := f.run("first")
	require.True(t, first.ready(t, &first.log, "No worker is listening"))
	f.worker("worker")
	run := f.report(first, 3).Run
	assert.Empty(t, g.starts)

	require.Zero(t, f.command("second", "approve", run, "--task-id", "ship").wait(t))

	rivals := []*process{f.run("third", "--resume", run), f.run("fourth", "--resume", run)}
	conn := receive(t, g.starts, "the approved command")
	// The winner cannot end while the command is held.
	select {
	case <-rivals[0].ended:
	case <-rivals[1].ended:
		slices.Reverse(rivals)
	case <-g.starts:
		require.FailNow(t, "the command started twice")
	}
	assert.Equal(t, 2, rivals[0].wait(t))
	assert.Contains(t, rivals[0].out.String(), "is live")
	require.NoError(t, conn.Close())
	got := f.report(rivals[1], 0)
	assert.Equal(t, "build", strings.TrimSpace(f.repo.Read(got.Branch, "shipped")))
	assert.Empty(t, g.starts)
	assert.Equal(t, mission.Delivered, f.report(f.command("fifth", "status", run), 0).Status)

	require.NoError(t, filepath.WalkDir(f.dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			data, _ := os.ReadFile(path) // a worker may be tidying up
			assert.NotContains(t, string(data), databasePassword, path)
		}
		return nil
	}))
	assert.NotContains(t, first.out.String()+first.log.String(), databasePassword)
}

func testAttachedCost(t *testing.T, f *fleet) {
	h := f.hold("a")
	h.again = make(chan struct{})
	f.write("plan.json", mission.Options{Units: []mission.Unit{promptUnit("a")}})
	f.worker("worker")
	coordinator := f.run("state")
	f.reach(h, coordinator)
	require.NoError(t, coordinator.cmd.Process.Signal(os.Interrupt))
	before := f.report(coordinator, 130).Cost

	// So the job that is in flight at the kill is the unit's second.
	coordinator = f.run("state", "--resume", "latest")
	receive(t, h.again, "the unit's second start")
	coordinator.kill()
	coordinator = f.run("state", "--resume", "latest")
	close(h.release)
	got := f.report(coordinator, 0)
	assert.Len(t, f.models.Requests(), 3)
	assert.Equal(t, perReply(f.models.Model("m", tier.T1)).Times(2).String(), got.Cost.Sub(before).String())

	// The flags are remembered, and a server that is down is infra.
	f.server.kill()
	assert.Equal(t, 5, f.command("state", "run", "--resume", "latest").wait(t))
	assert.Equal(t, 5, f.command("worker", "worker", "--temporal", f.server.address()).wait(t))
	assert.Equal(t, 2, f.command("worker", "worker").wait(t))
}

func testRejectedWhileQueued(t *testing.T, f *fleet) {
	g := newGate(t)
	f.write("plan.json", mission.Options{Units: []mission.Unit{{
		ID: "ship", Tier: tier.T4, Command: g.command, Proofs: []string{"true"}, Access: mission.Access{Network: true},
	}}})
	worker := f.worker("worker")
	run := f.report(f.run("state"), 3).Run
	require.NoError(t, worker.cmd.Process.Signal(syscall.SIGTERM))
	require.Zero(t, worker.wait(t))
	require.Zero(t, f.command("state", "approve", run, "--task-id", "ship").wait(t))

	cfg := temporal.Config{Address: f.server.address(), Patience: 100 * time.Millisecond}
	client, err := temporal.Dial(t.Context(), cfg)
	require.NoError(t, err)
	defer client.Close()
	coordinator := f.run("state", "--resume", run)
	var queued string
	require.Eventually(t, func() bool {
		queued = client.Queued(t.Context(), "ship")
		return queued != ""
	}, patience, 50*time.Millisecond)
	coordinator.kill()
	f.report(f.run("state", "--resume", run), 3)
	require.Zero(t, f.command("state", "reject", run, "--task-id", "ship", "--reason", "no").wait(t))

	r := &rig{t: t, cfg: cfg, env: f.env, client: client}
	r.worker(temporal.WorkerConfig{})
	r.requireNeverStarts(g, queued)
}
