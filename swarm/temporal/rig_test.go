package temporal_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/proxy"
	"go.temporal.io/sdk/converter"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/swarm/temporal"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// rig is a coordinator in this process, with a repository and a task queue of its own.
type rig struct {
	t       testing.TB
	cfg     temporal.Config
	repo    *gittest.Repo
	env     []string
	ws      *workspace.Workspace
	local   *job.Local
	base    string
	client  *temporal.Client
	runner  job.Runner
	waiting text
}

func needSandbox(t testing.TB) {
	t.Helper()
	if _, why := job.Probe(t.Context(), gittest.Env(t)); why != nil {
		testenv.Missing(t, why.Error())
	}
}

func newRig(t testing.TB, s *server) *rig {
	t.Helper()
	needSandbox(t)
	r := &rig{t: t, repo: gittest.New(t, map[string]string{"README": "hello\n"}).Bare(), env: gittest.Env(t)}
	r.cfg = temporal.Config{Address: s.address(), TaskQueue: rand.Text(), Waiting: func(msg string) { fmt.Fprintln(&r.waiting, msg) }}
	var err error
	r.ws, err = workspace.Open(t.Context(), workspace.Config{Repo: r.repo.Dir, Dir: t.TempDir(), Env: r.env})
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.ws.Close() })
	base, err := r.ws.Fetch(t.Context(), "")
	require.NoError(t, err)
	r.base = base.Commit
	r.local, err = job.NewLocal(t.Context(), job.Config{Workspace: r.ws, Dir: t.TempDir(), Env: r.env})
	require.NoError(t, err)
	r.reconnect()
	return r
}

func (r *rig) dial() *temporal.Client {
	client, err := temporal.Dial(r.t.Context(), r.cfg)
	require.NoError(r.t, err)
	r.t.Cleanup(client.Close)
	return client
}

// reconnect makes the rig a new coordinator, which remembers nothing.
func (r *rig) reconnect() {
	r.client = r.dial()
	var err error
	r.runner, err = r.client.Runner(r.ws, r.local)
	require.NoError(r.t, err)
}

// worker starts one in this process. drain returns when it has stopped.
func (r *rig) worker(cfg temporal.WorkerConfig) (drain func()) {
	cfg.StateDir, cfg.Env = r.t.TempDir(), append(cfg.Env, r.env...)
	client := r.dial()
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { assert.NoError(r.t, client.Work(ctx, cfg)) })
	drain = func() { cancel(); wg.Wait() }
	r.t.Cleanup(drain)
	return drain
}

func (r *rig) job(kind job.Kind, command string) job.Job {
	return job.Job{ID: rand.Text(), Run: "run", Kind: kind, Commit: r.base, Command: command}
}

func (r *rig) agentJob(m tier.Model) job.Job {
	j := r.job(job.KindWork, "")
	j.Agent = &job.AgentCall{Name: "builtin", Model: m, Prompt: "Do it."}
	return j
}

type ending struct {
	job.Result
	err error
}

func (r *rig) launch(ctx context.Context, j job.Job, h job.Hooks) <-chan ending {
	done, runner := make(chan ending, 1), r.runner
	go func() {
		result, err := runner.Run(ctx, j, h)
		done <- ending{result, err}
	}()
	return done
}

func (r *rig) run(j job.Job, h job.Hooks) (job.Result, error) {
	r.t.Helper()
	e := receive(r.t, r.launch(r.t.Context(), j, h), "the job")
	return e.Result, e.err
}

// history returns all that the server holds of a job, decompressed.
func (r *rig) history(id string) string {
	var all strings.Builder
	for events := r.client.SDK().GetWorkflowHistory(r.t.Context(), id, "", true, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		require.NoError(r.t, err)
		all.WriteString(event.String())
		require.NoError(r.t, proxy.VisitPayloads(r.t.Context(), event, proxy.VisitPayloadsOptions{
			Visitor: func(_ *proxy.VisitPayloadsContext, payloads []*common.Payload) ([]*common.Payload, error) {
				plain, err := converter.NewZlibCodec(converter.ZlibCodecOptions{}).Decode(payloads)
				for _, p := range plain {
					all.Write(p.GetData())
				}
				return payloads, err
			},
		}))
	}
	return all.String()
}

// gate holds a job's process until the test lets it go. Each start of the
// command is a connection, which the test closes to release it.
type gate struct {
	command string
	starts  chan net.Conn
}

func newGate(t testing.TB) *gate {
	l, port := listen(t)
	g := &gate{command: "exec 3<>/dev/tcp/127.0.0.1/" + port + "; cat <&3", starts: make(chan net.Conn, 16)}
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			context.AfterFunc(t.Context(), func() { _ = conn.Close() })
			g.starts <- conn
		}
	}()
	return g
}

func (r *rig) gatedJob(g *gate) job.Job {
	j := r.job(job.KindWork, "echo before; "+g.command+"; echo after; touch done")
	j.Access.Network = true
	return j
}

// till is a meter with no grants, which keeps count.
type till struct {
	mu          sync.Mutex
	limit, paid tier.USD
	open        int
}

func (m *till) Reserve(_ context.Context, _ tier.Model, worst tier.USD) (func(model.Charge) error, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.limit.IsSet() && m.paid.Add(worst).Cmp(m.limit) > 0 {
		return nil, fault.Wrap(fault.Policy, model.ErrBudget)
	}
	m.open++
	return func(c model.Charge) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.open, m.paid = m.open-1, m.paid.Add(c.Cost)
		return nil
	}, nil
}
