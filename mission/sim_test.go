package mission_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cache"
	"github.com/muster/muster/council"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

// seeds runs a test once for each seed, or for the one in MUSTER_SEED. The
// subtest's name is its seed.
func seeds(t *testing.T, count int, test func(t *testing.T, r *rand.Rand)) {
	first := 1
	if only := os.Getenv("MUSTER_SEED"); only != "" {
		var err error
		first, err = strconv.Atoi(only)
		require.NoError(t, err)
		count = 1
	}
	for seed := first; seed < first+count; seed++ {
		if !t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(uint64(seed), 0))) }) {
			return
		}
	}
}

var errCrash = errors.New("the process is dead")

// world is all that outlives a simulated process. It checks the promises at
// each job, each append and each delivery.
type world struct {
	*ledger.MemoryStore
	t    *testing.T
	plan *randomPlan
	repo *simRepo

	mu sync.Mutex
	r  *rand.Rand
	// stormy turns on provider faults, and fuse counts the appends to a crash.
	stormy bool
	fuse   int
	dead   bool
	kill   context.CancelFunc

	budget, spent tier.USD
	flakes        int
	cleared       bool              // the ledger has the council's GO
	last          map[string]string // each task's latest event
	approved      map[string][]string

	// steered says that a person answers, retries and amends, so that the branch may be replaced.
	steered bool
	// curious are the units whose agents ask until they have an answer.
	curious map[string]bool
	// starts counts the jobs of each effect, and grants the approvals that it has had.
	starts, grants map[string]int
}

func (w *world) chance(n int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.r.IntN(n) == 0
}

func (w *world) pause() {
	w.mu.Lock()
	d := time.Duration(w.r.IntN(5)) * time.Second
	w.mu.Unlock()
	time.Sleep(d)
}

func (w *world) Lease(ctx context.Context, run string) (ledger.Lease, error) {
	lease, err := w.MemoryStore.Lease(ctx, run)
	return crashingLease{lease, w}, err
}

type crashingLease struct {
	ledger.Lease
	w *world
}

// Append dies when the fuse has burnt down, keeping any prefix of the batch.
func (l crashingLease) Append(ctx context.Context, b ledger.Batch) (records []ledger.Record, err error) {
	w := l.w
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dead {
		return nil, errCrash
	}
	if w.fuse--; w.fuse == 0 {
		w.dead, b.Entries = true, b.Entries[:w.r.IntN(len(b.Entries)+1)]
		w.kill()
		ctx = context.WithoutCancel(ctx)
	}
	if len(b.Entries) > 0 {
		records, err = l.Lease.Append(ctx, b)
	}
	for _, r := range records {
		var e tasklog.Event
		if strings.HasPrefix(r.Type, "task.") && assert.NoError(w.t, json.Unmarshal(r.Data, &e)) {
			w.last[e.Task] = r.Type
			for _, task := range e.Reset {
				w.last[task] = tasklog.Redo
			}
		}
		if r.Type == "run.created" && strings.Contains(string(r.Data), `"amends"`) {
			w.cleared = false
			clear(w.last)
		}
		w.cleared = w.cleared || r.Type == "council.ruled" && strings.Contains(string(r.Data), `"decision":{"verdict":"GO"`)
	}
	if w.dead {
		return nil, errCrash
	}
	return records, err
}

// admit checks that a job may start.
func (w *world) admit(j job.Job) (unit mission.Unit, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dead {
		return unit, errCrash
	}
	assert.True(w.t, w.cleared, "%s ran before the council said GO", j.ID)
	if j.Kind != job.KindWork {
		return unit, nil
	}
	unit = w.plan.unit(strings.Split(j.ID, "/")[2])
	task := "mission-1/" + unit.ID
	assert.NotEqual(w.t, tasklog.Done, w.last[task], "%s ran although the ledger has it as done", task)
	if unit.Tier == tier.T4 || len(unit.Markers) > 0 {
		grants := w.approved[task]
		if assert.NotEmpty(w.t, grants, "%s started with no approval to spend", task) && unit.Command != "" {
			assert.Equal(w.t, grants[len(grants)-1], j.Commit, "%s started on another commit than was approved", task)
			w.approved[task] = nil
			w.starts[task]++
		}
	}
	return unit, nil
}

// Run implements job.Runner.
func (w *world) Run(ctx context.Context, j job.Job, h job.Hooks) (job.Result, error) {
	unit, err := w.admit(j)
	if err != nil {
		return job.Result{}, fault.Wrap(fault.Policy, err) // so that it is not tried again
	}
	w.pause()
	tree, result := w.repo.files(j.Commit), job.Result{From: j.Commit, Origin: fault.Code}
	if j.Kind == job.KindProof {
		if !w.plan.proofs[j.Command](tree) || w.flake(j) {
			result.Failure = "exited with status 1"
		}
		return result, ctx.Err()
	}
	if j.Agent != nil {
		if err := w.call(ctx, h.Meter, j.Agent.Model); err != nil {
			return job.Result{}, err
		}
	}
	if j.Agent != nil && w.curious[unit.ID] && !strings.Contains(j.Agent.Prompt, "The answer is") && !strings.Contains(j.Agent.Prompt, "your judgement") {
		result.Objection = "May I?"
	}
	w.plan.work[unit.Command+unit.Prompt](tree)
	if result.Commit, result.Tree = j.Commit, w.repo.tree(tree); result.Tree != w.repo.get(j.Commit).tree {
		result.Commit = w.repo.commit(tree, j.Commit, "snapshot")
	}
	return result, ctx.Err()
}

// flake fails one run in a mission, at a landing or a check.
func (w *world) flake(j job.Job) bool {
	unit, _, _ := strings.Cut(w.repo.get(j.Commit).message, ":")
	w.mu.Lock()
	defer w.mu.Unlock()
	// Before its landing starts, a unit's commit is its snapshot.
	last := w.last["mission-1/"+unit+"/land"]
	landing := (last == tasklog.Started || last == tasklog.Done) && j.Command != "true"
	if landing && w.flakes > 0 && w.r.IntN(4) == 0 {
		w.flakes--
		return true
	}
	return false
}

// call is one request to a provider, which bills it whatever happens next.
func (w *world) call(ctx context.Context, meter model.Meter, m tier.Model) error {
	settle, err := meter.Reserve(ctx, m, tier.Dollars(1))
	if err != nil {
		return err
	}
	w.pause()
	if w.stormy && w.chance(8) {
		return errors.Join(settle(model.Charge{Cost: tier.Dollars(0)}), model.ErrUnavailable)
	}
	cost := tier.Dollars(0.5)
	w.mu.Lock()
	w.spent = w.spent.Add(cost)
	assert.LessOrEqual(w.t, w.spent.Cmp(w.budget), 0, "%s was spent of %s", w.spent, w.budget)
	w.mu.Unlock()
	if w.stormy && w.chance(8) {
		return errors.New("the stream was cut")
	}
	return settle(model.Charge{Cost: cost})
}

func (w *world) Seat() council.Seat { return council.Seat{Name: "sim"} }

func (w *world) Vote(context.Context, council.Question) (council.Vote, error) {
	if w.stormy && w.chance(8) {
		return council.Vote{}, errors.New("rate limited")
	}
	return council.Vote{Verdict: council.Go, Reason: "fine"}, nil
}

// delivering holds a new head of a branch against the plan, from outside.
func (w *world) delivering(from, to string) {
	history, tree := w.repo.history(to), w.repo.files(to)
	assert.True(w.t, w.steered || from == "" || from == w.repo.base || slices.Contains(history, from), "the branch was rewritten")
	commands, seen := slices.Clone(w.plan.Guards), map[string]bool{}
	for _, commit := range history {
		id, _, _ := strings.Cut(w.repo.get(commit).message, ":")
		assert.False(w.t, seen[id], "%s has two commits", id)
		seen[id], commands = true, append(commands, w.plan.unit(id).Proofs...)
	}
	for _, commit := range w.repo.history(cmp.Or(from, w.repo.base)) {
		id, _, _ := strings.Cut(w.repo.get(commit).message, ":")
		assert.NotEmpty(w.t, tree[id], "the branch has lost %s", id)
	}
	for _, command := range commands {
		assert.True(w.t, w.plan.proofs[command](tree), "the delivered tree fails `%s`", command)
	}
}

// decide approves or rejects some of what is parked, or with all, approves it.
func (w *world) decide(ctx context.Context, runs *mission.Runs, run string, all bool) {
	report, err := runs.Status(ctx, run)
	require.NoError(w.t, err)
	for _, p := range report.Parked {
		d := mission.Decision{Task: p.Unit, Digest: p.Digest, By: "sim"}
		switch {
		case p.Approved || !all && w.chance(3):
		case p.Question != "" && !w.chance(3):
			require.NoError(w.t, runs.Answer(ctx, run, mission.Answer{Unit: p.Unit, Text: "Yes."}))
		case !all && w.chance(4):
			require.NoError(w.t, runs.Reject(ctx, run, d))
		default:
			require.NoError(w.t, runs.Approve(ctx, run, d))
			w.approved[p.Task] = append(w.approved[p.Task], p.Commit)
			w.grants[p.Task]++
		}
	}
}

// boot starts a process, which crashes at the given append unless that is 0.
func (w *world) boot(fuse int) (context.Context, context.CancelFunc) {
	if w.dead {
		w.repo.crash()
	}
	ctx, cancel := context.WithCancel(w.t.Context())
	w.fuse, w.dead, w.kill = fuse, false, cancel
	return ctx, cancel
}

func newWorld(t *testing.T, r *rand.Rand, parking bool) (*world, mission.Config) {
	w := &world{
		MemoryStore: ledger.Memory(), t: t, r: r, plan: newRandomPlan(r, true, parking), repo: newSimRepo(),
		budget: tier.Dollars(1000), flakes: 1, last: map[string]string{}, approved: map[string][]string{},
		starts: map[string]int{}, grants: map[string]int{},
	}
	w.repo.delivering = w.delivering
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		t.Logf("plan: %+v", w.plan.Options)
		ids, _ := w.Runs(context.Background())
		for _, run := range ids {
			for rec := range w.Read(context.Background(), run, tasklog.EventsLog, 0) {
				t.Logf("%s %s %s", run, rec.Type, rec.Data)
			}
		}
	})
	price := tier.Dollars(0.001)
	return w, mission.WithBackend(mission.Config{
		Goal: "simulate", Repo: "sim", StateDir: t.TempDir(), Env: []string{"PATH="}, Ledger: w, Cache: cache.Memory(),
		Parallel: 1 + r.IntN(6), Budget: w.budget, Council: []council.Member{w},
		Models: tier.Registry{
			{ID: "small", Provider: "sim", Tier: tier.T1, InputPer1k: price, OutputPer1k: price},
			{ID: "spare", Provider: "sim", Tier: tier.T1, InputPer1k: price, OutputPer1k: price},
			{ID: "large", Provider: "sim", Tier: tier.T3, InputPer1k: price, OutputPer1k: price},
		},
	}, w.repo, w)
}

// In one undisturbed run, with conflicts, rivals, failing workers and a flake,
// only what is at fault is dropped.
func TestSimulatedLanding(t *testing.T) {
	seeds(t, testenv.Size(100, 10_000), func(t *testing.T, r *rand.Rand) {
		synctest.Test(t, func(t *testing.T) {
			w, cfg := newWorld(t, r, false)
			report, err := mission.Run(t.Context(), cfg, w.plan.Plan())
			require.NotEqual(t, fault.Infra, report.Origin, "%v", err)
			require.Empty(t, w.plan.wronged(report), "%v", err)
		})
	})
}

// The promises hold through crashes, provider faults, a budget that ends,
// approvals, rejections and proposals; and once the storm is over, the run ends
// as well as it could have.
func TestSimulatedCrashes(t *testing.T) {
	seeds(t, testenv.Size(100, 10_000), func(t *testing.T, r *rand.Rand) {
		synctest.Test(t, func(t *testing.T) {
			w, cfg := newWorld(t, r, true)
			runs, err := mission.Open(cfg)
			require.NoError(t, err)
			w.stormy, w.budget = true, tier.Dollars(float64(1+r.IntN(8)))
			for range 1 + r.IntN(8) {
				ctx, cancel := w.boot(r.IntN(50))
				cfg.Budget = w.budget
				report, err := mission.Run(ctx, cfg, w.plan.Plan())
				cancel()
				require.NotErrorIs(t, err, fault.ErrPanic)
				require.NotErrorIs(t, err, mission.ErrInvalid)
				if report.Status == mission.Failed || report.Status == mission.Refused {
					require.NotEmpty(t, report.Origin)
				}
				if cfg.Resume == "" {
					if cfg.Resume, _ = runs.Latest(t.Context()); cfg.Resume == "" {
						continue // it died before its first record
					}
				}
				w.decide(t.Context(), runs, cfg.Resume, false)
				if now, _ := runs.Status(t.Context(), cfg.Resume); now.Status != mission.Delivered && r.IntN(4) == 0 {
					cfg.Resume = w.propose(runs, cfg.Resume)
				}
			}

			w.stormy, w.budget = false, tier.Dollars(1000)
			cfg.Budget = w.budget
			var report mission.Report
			for round := 0; round == 0 || len(report.Parked) > 0; round++ {
				require.Less(t, round, 40, "the run does not end")
				ctx, cancel := w.boot(0)
				report, err = mission.Run(ctx, cfg, w.plan.Plan())
				cancel()
				require.NotEqual(t, fault.Infra, report.Origin, "%v", err)
				require.NotErrorIs(t, err, mission.ErrInvalid)
				cfg.Resume = report.Run
				w.decide(t.Context(), runs, report.Run, true)
			}
			require.Empty(t, w.plan.wronged(report), "%v", err)
			require.Equal(t, report.Commit, w.repo.branches[report.Branch])
			stored, err := runs.Status(t.Context(), report.Run)
			require.NoError(t, err)
			require.Equal(t, report.Status, stored.Status)
			require.GreaterOrEqual(t, stored.Cost.Cmp(w.spent), 0, "the ledger shows less than was billed")
		})
	})
}

// propose calls Propose until a call survives.
func (w *world) propose(runs *mission.Runs, run string) string {
	for fuse := w.r.IntN(6); ; fuse = 0 {
		ctx, cancel := w.boot(fuse)
		next, err := runs.Propose(ctx, run)
		cancel()
		if !w.dead {
			require.NoError(w.t, err)
			return next
		}
	}
}
